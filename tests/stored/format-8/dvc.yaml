# The pipeline's one graph. `wantofight run` walks it under Prefect, and leaves the stages marked `on_request` to
# `wantofight evaluate` and `retrain`. Plain `dvc repro` works too, and runs them all.
#
# Episodes are never outputs, because DVC deletes outputs before a rerun. Collection adds immutable batches under
# data/batches, each with its own .dvc file, and later stages depend on a manifest that lists them. Checkpoints and
# latents live under work/ for the same reason.
stages:
  code:
    desc: Fingerprint what each stage uses of the code and the game, so that a change reruns what it affects.
    cmd: wantofight stage code --workspace .
    always_changed: true
    outs:
      - artifacts/code: {cache: false}

  cast:
    desc: Save the game's portraits and some starts.
    cmd: wantofight stage cast --workspace .
    deps: [artifacts/code/cast]
    params: [game]
    outs: [artifacts/cast]

  identities:
    desc: Encode each portrait with the frozen image encoder.
    cmd: wantofight stage identities --workspace .
    deps: [artifacts/code/identities, artifacts/cast]
    params: [identity, codec_model.kind]
    outs: [artifacts/identities.safetensors, artifacts/codec_identities.safetensors]

  backbone:
    desc: Fetch Wan's transformer and encode its prompt, for a profile that uses them.
    cmd: wantofight stage backbone --workspace .
    deps: [artifacts/code/backbone]
    params:
      - pretrained
      - codec_model.channels
      - transformer.backbone
      - transformer.patch
      - transformer.width
      - transformer.heads
      - transformer.blocks
      - transformer.feed_forward
      - transformer.text_width
    outs: [artifacts/backbone.safetensors]

  recordings:
    desc: List people's recordings, and let bots play the minutes that they lack.
    cmd:
      - wantofight stage recordings --workspace .
      - wantofight data track --workspace .
    always_changed: true
    deps: [artifacts/code/recordings]
    params: [seed, game, recordings, dataset]
    outs: [artifacts/recordings.json]

  policy:
    desc: Learn how a player presses keys.
    cmd: wantofight stage policy --workspace .
    deps: [artifacts/code/policy, artifacts/recordings.json]
    params: [seed, policy]
    outs: [artifacts/policy]

  playback:
    desc: Replay the policy's traces frame-locked, and list the dataset.
    cmd:
      - wantofight stage playback --workspace .
      - wantofight data track --workspace .
    always_changed: true
    deps: [artifacts/code/playback, artifacts/recordings.json, artifacts/policy]
    params: [seed, game, playback, dataset]
    outs: [artifacts/dataset.json]

  ground_truth:
    desc: Render the suite's traces in the real game.
    cmd: wantofight stage ground_truth --workspace .
    deps: [artifacts/code/ground_truth]
    params: [game, suite]
    outs: [artifacts/suite]

  pin:
    desc: Choose the codec's episodes, and keep them as the dataset grows.
    cmd: wantofight stage pin --workspace .
    deps: [artifacts/code/pin, artifacts/cast, artifacts/dataset.json]
    params: [codec.episodes, codec.refresh]
    outs:
      - artifacts/pinned.json: {persist: true, cache: false}

  codec:
    desc: Train the video codec.
    cmd: wantofight stage codec --workspace .
    deps: [artifacts/code/codec, artifacts/pinned.json, artifacts/codec_identities.safetensors]
    params: [seed, game.size, codec_model, codec, pretrained.model]
    outs: [artifacts/codec.safetensors]

  latents:
    desc: Encode the episodes that are not yet encoded.
    cmd: wantofight stage latents --workspace .
    always_changed: true
    deps: [artifacts/code/latents, artifacts/dataset.json, artifacts/codec.safetensors, artifacts/codec_identities.safetensors]
    params: [game.size, codec_model, bidirectional.frames]
    outs: [artifacts/latents.json]

  bidirectional:
    desc: Stage 1, with the curriculum.
    cmd: wantofight stage bidirectional --workspace .
    deps:
      - artifacts/code/bidirectional
      - artifacts/latents.json
      - artifacts/identities.safetensors
      - artifacts/backbone.safetensors
      - warm_start
      - artifacts/codec.safetensors
    params: [seed, transformer, bidirectional]
    outs: [artifacts/bidirectional.safetensors]

  causal:
    desc: Stage 2, which gives the teacher.
    cmd: wantofight stage causal --workspace .
    deps: [artifacts/code/causal, artifacts/latents.json, artifacts/identities.safetensors, artifacts/bidirectional.safetensors]
    params: [seed, transformer, causal]
    outs: [artifacts/teacher.safetensors]

  distill:
    desc: Stage 3, DMD to the student.
    cmd: wantofight stage distill --workspace .
    deps: [artifacts/code/distill, artifacts/latents.json, artifacts/identities.safetensors, artifacts/teacher.safetensors]
    params: [seed, transformer, sampler, distill]
    outs: [artifacts/student.safetensors]

  decoder:
    desc: Stage 3, the pruned and fine-tuned decoder.
    cmd: wantofight stage decoder --workspace .
    deps: [artifacts/code/decoder, artifacts/pinned.json, artifacts/codec.safetensors, artifacts/codec_identities.safetensors]
    params: [seed, game.size, codec_model, decoder, codec.memory_gb]
    outs: [artifacts/pruned_codec.safetensors]

  engine:
    desc: Pack all that play needs into a bundle.
    cmd: wantofight stage engine --workspace .
    deps:
      - artifacts/code/engine
      - artifacts/cast
      - artifacts/policy
      - artifacts/dataset.json
      - artifacts/identities.safetensors
      - artifacts/student.safetensors
      - artifacts/pruned_codec.safetensors
    params: [game.size, codec_model, transformer, sampler, decoder.keep, decoder.kind, decoder.light_width, engine]
    outs: [engine]

  examples:
    desc: Let bots play, and keep frames with their telemetry for the state reader.
    meta: {on_request: true}
    cmd: wantofight stage examples --workspace .
    deps: [artifacts/code/examples]
    params: [game, examples]
    outs: [artifacts/examples.npz]

  reader:
    desc: Train the state reader.
    meta: {on_request: true}
    cmd: wantofight stage reader --workspace .
    deps: [artifacts/code/reader, artifacts/cast, artifacts/examples.npz]
    params: [reader]
    outs: [artifacts/reader]

  evaluate:
    desc: Score floor, teacher and student against the ground truth, time the engine, and film it.
    cmd: wantofight stage evaluate --workspace .
    deps:
      - artifacts/code/evaluate
      - artifacts/suite
      - artifacts/codec.safetensors
      - artifacts/teacher.safetensors
      - engine
    params: [evaluation, engine]
    outs: [report/side_by_side.mp4, report/report.html, report/results.json, report/samples.parquet]
    metrics:
      - report/scores.json: {cache: true}

  validation:
    desc: Render the validation suite, on which an engine is promoted.
    meta: {on_request: true}
    cmd: wantofight stage validation --workspace .
    deps: [artifacts/code/validation]
    params:
      - game
      - suite.traces
      - suite.frames
      - protocols.contact
      - protocols.knockout
      - evaluation.drift_seconds
      - suite.blows
      - suite.matches
      - suite.seconds
    outs: [artifacts/validation]

  protocols:
    desc: Stage the sequences of the paper's Tables 2 and 3 in the real game.
    meta: {on_request: true}
    cmd: wantofight stage protocols --workspace .
    deps: [artifacts/code/protocols]
    params: [game, suite.name, protocols]
    outs: [artifacts/protocols]

  sessions:
    desc: Stage the long sessions in the real game.
    meta: {on_request: true}
    cmd: wantofight stage sessions --workspace .
    deps: [artifacts/code/sessions]
    params: [game, suite.name, sessions]
    outs: [artifacts/sessions]

  rewards:
    desc: Train the reward reader, which makes an environment of the engine.
    meta: {on_request: true}
    cmd: wantofight stage rewards --workspace .
    deps: [artifacts/code/rewards, engine]
    params: [game, rewards]
    outs: [agents/rewards]

  opponent:
    desc: Train an opponent from pixels, inside the engine alone.
    meta: {on_request: true}
    cmd: wantofight stage opponent --workspace .
    deps: [artifacts/code/opponent, engine, agents/rewards]
    params: [seed, opponent]
    outs: [agents/opponent]

  duels:
    desc: Score the opponent in the real game and in the engine, beside players that cannot see.
    meta: {on_request: true}
    cmd: wantofight stage duels --workspace .
    deps: [artifacts/code/duels, engine, agents/rewards, agents/opponent]
    params: [game, duels]
    outs: [agents/duels.json]
