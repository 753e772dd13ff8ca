# Every parameter of the pipeline, with the values of the `quick` profile. `wantofight init` copies this file into a
# workspace. Edit it there, or pass `--set section.name=value`. Unknown names are refused.
format: 8
profile: smoke
seed: 0
start_from:       # an engine, as --engine names one: its codec is kept, and its transformer takes stage 1's place

game:
  name: arena     # arena, boxing, ikplus, twocyclops, supertiltbro, kof97, or the path of a game file
  size: [64, 48]  # the model's width and height: multiples of 8 times transformer.patch. It follows a new game
  stage: still    # Arena only: still, scrolling, tournament or street, as docs/games.md describes them

recordings:
  minutes: 0.5         # bots add what people's active play lacks of this; rounds that end in a KO make it less
  episode_frames: 150  # the longest that a bots' round runs

policy:
  window: 32  # past frames that it sees
  width: 16
  steps: 30
  batch: 512
  rate: 0.01

playback:
  # The curriculum: one player moves; both move; full matches.
  minutes: {single: 0.1, both: 0.1, full: 0.1}
  episode_frames: {single: 64, both: 64, full: 64}
  steering: 0.7  # in full matches, the share of time that a player out of reach walks at the other
  exploring: 0.15  # and the share that goes to chords, long holds, mashing, idling and play at a wall
  lunging: 0.5  # and the share of standing attacks that get a direction, as when a person attacks while walking

dataset:
  version:       # train on this version, as `wantofight data versions` lists it; null takes in all that is new

pretrained:
  model: Wan-AI/Wan2.1-T2V-1.3B-Diffusers  # on the Hub or in a folder; read only for a `wan` backbone or codec
  prompt: Two characters fight in a 2D arcade fighting game, seen from the side.

identity:
  kind: dino                      # or clip
  encoder: random                 # on the Hugging Face Hub or in a folder; `random` is a tiny untrained one
  grid: 2                         # a portrait becomes grid x grid tokens; null keeps all of the encoder's

codec_model:
  # layered takes a frame apart into backdrop, sprites and displays; blocks is a grid of latents; sprites needs
  # telemetry; wan is the pretrained VAE, whose base width goes in both width and decoder_hidden.
  kind: layered
  # Of a latent. For layered, 76 + 8 x the most displays; for sprites, 4 x (2 + actions + health_steps + a pose's).
  channels: 204
  # Each kind takes more values, which may be added here. These are their defaults.
  #   layered:  poses: 192 (the most sprites of one identity), effects: 32 (of projectiles, sparks and shadows)
  #   the rest: width: 96, encoder_hidden: 48, encoder_blocks: 1, decoder_hidden: 96, decoder_blocks: 1
  #   blocks:   layers: 2 (the masks, each of one colour, that the decoder paints in a block)
  #   sprites:  sprite_size: [64, 56] (a window that holds any fighter), actions: 12, health_steps: 12
transformer:
  backbone: scratch    # or wan, which starts from the pretrained model and must have its shape
  # Each of the next five is the backbone's own choice while it is null. Wan's weights need Wan's.
  predicts:            # x0 (scratch) or velocity (wan)
  prompt:              # whether each block attends to a text: false (scratch) or true (wan)
  positions:           # learned (scratch), which adds a learned position to the rotary one; or rotary (wan)
  gelu:                # exact (scratch) or tanh (wan)
  time_features:       # the frequencies that encode the noise level: 32 (scratch) or 128 (wan)
  text_width: 4096     # of the prompt
  shift: 1             # above 1, training spends more of the schedule at high noise
  patch: [1, 1]        # latent cells a token, across and down; only a grid of blocks has a choice
  width: 48
  heads: 4
  blocks: 2
  feed_forward: 48
  rope_base: 30        # Wan's 10000 would leave most channels still on a grid this small
  control_every: 2     # keys enter every second block, from the first
  control_width: 16
  control_heads: 2
  association: routed  # paper, routed or none
  gate: true
  weigh_input: true    # scale a noisy input by how much of it is signal, so that pure noise is not read at all

sampler:
  levels: [1.0]   # the noise at the start of each of the student's steps; a layered latent needs only one
  cached_step: 0  # counted from 0: the step whose KV is cached

# Each training stage takes steps, batch, frames (a clip is 1 + 8n), optimizer (muon or adamw) and rate. The rate
# rises for warm_up steps, and falls to zero over the last `decay` of them. `clip` limits the gradient's norm. The
# betas are AdamW's, and the first is also Muon's momentum.
codec:
  steps: 10   # for layered, of the network that finds the fighters by their keys
  batch: 2
  frames: 9  # the layered and sprite codecs train on pairs of frames, and ignore this
  optimizer: muon
  rate: 0.006
  warm_up: 20
  decay: 0.6
  clip: 1.0
  betas: [0.9, 0.99]
  latent_noise: 0.5  # the most noise that the decoder learns to read through
  episodes: 40       # how many are pinned for training
  memory_gb: 1       # the layered codec holds this much of them, evenly spaced
  refresh: 0         # the codec ignores new data until this number changes

bidirectional:
  steps: 6
  batch: 2
  frames: 17
  optimizer: muon
  rate: 0.006
  warm_up: 20
  decay: 0.6
  clip: 1.0
  betas: [0.9, 0.99]
  pure_noise: 0.5  # the share of clips that are all noise
  curriculum: true
  control_boost: 1  # how many times `rate` the control modules learn at
  lora_rank:        # with a number, Wan's weights are frozen, and all three stages train adapters of that rank

causal:
  steps: 6
  batch: 2
  frames: 41
  optimizer: muon
  rate: 0.006
  warm_up: 20
  decay: 0.6
  clip: 1.0
  betas: [0.9, 0.99]
  weight_decay: 0.2  # of Muon's matrices; any stage takes it
  paired: false     # true has each chunk there twice, as context and as target; false is the paper's single copy
  pure_noise: 1     # the share of targets that are all noise
  context_noise: 0  # the most noise on context, and the least on a target; unpaired, also the share that is context
  damage: 0         # a grid of blocks only: the share of clips with damaged inputs
  changes: 0.4      # layered only: the share of clips in which a display changes, as at a hit
  faults: 0.25      # the share of clips from the episodes that play a search's faults, once there are some
  edges: 0.15       # the share of clips from where a round begins or ends, which are otherwise rare
  control_boost: 1

distill:
  steps: 2   # student updates
  batch: 2
  frames: 33
  optimizer: adamw
  rate: 0.00001
  warm_up: 20
  decay: 0.6
  clip: 1.0
  betas: [0.0, 0.99]
  critic_rate: 0.0002
  critic_updates: 5  # for each student update
  rollout_frames:       # Self-Forcing: the context is the student's own rollout of up to this long; null is plain DMD

decoder:  # the layered codec has none to prune, and skips this
  steps: 4
  batch: 2
  frames: 9
  optimizer: muon
  rate: 0.003
  warm_up: 20
  decay: 0.6
  clip: 1.0
  betas: [0.9, 0.99]
  latent_noise: 0.5
  keep: 0.75  # the share of hidden channels that pruning keeps
  kind: pruned  # or, for Wan's VAE, light: a new decoder of light_width and codec_model.decoder_blocks
  light_width: 256

engine:
  backend: auto  # auto packs ONNX graphs with a small engine and scores it through them; torch does neither
# Where and how training is computed. Changing these retrains nothing.
cluster:
  processes:              # on each node, one a GPU, under torchrun and FSDP2; null stays in the stage's own process
  nodes: 1
  launcher: []            # what starts one torchrun on each node, such as [srun, --ntasks-per-node=1]
  rendezvous:             # host:port of the first node
  precision: auto         # of the transformer and of Wan's decoder: float32, bfloat16, or auto, which is bfloat16 on a GPU
  recompute: false        # activation checkpointing
  micro_batch:            # the clips that a process computes at once; the rest of its share is accumulated
  deterministic: true     # on a GPU, only kernels that repeat exactly, so that resuming gives the same weights
  checkpoint_minutes: 0.5  # and how often `retrain` sends one to the remote

suite:
  name: validation  # to tune and compare on; keep `test` for figures that you publish
  traces: 12        # with all keys, and as many again with attack keys alone
  frames: 33
  blows: 4          # that land, each with a near miss
  matches: 1        # of random keys, each probed five times
  seconds: 2        # of a match before its probes, unless its round ends sooner

evaluation:
  teacher_steps: 6  # a layered latent needs only one
  speed_frames: 80
  video_traces: 2
  drift_seconds: 4   # the least length of promotion's sessions, which are made of 10 s periods

# For `wantofight retrain`, `deploy` and `worker`. Changing these retrains nothing.
operations:
  name: wantofight   # of the registered model, and of Prefect's pools and deployments
  role: all          # or emulator, which only collects; or trainer, which has no game and asks a host
  cron: 0 3 * * *    # when `deploy` has a trainer retrain; null is never
  timezone: UTC
  hours: 0           # to collect before each scheduled retraining

mending:
  minutes: 0   # of keys in each search for faults, of the champion and then for promotion; 0 leaves out both
  hours: 0.5   # of the champion's faults and their neighbours, which each retraining collects

promotion:
  # One of these must clearly gain on the champion, by `least_gain`: of the whole for a share, and else of its value.
  gain: [display/hits_land, display/false_drops, late/whole_and_obeying, attack_swap_test, swap_test, psnr, combat/hits_land, combat/stuns, combat/false_drops, combat/knockouts, control/both_whole, search/faults]
  least_gain: 0.02
  # What any champion must reach, the first too.
  floors:
    swap_test: 0.9
    psnr_over_floor: 0
    display/hits_land: 0.5
    display/false_drops: 0.5
    late/whole_and_obeying: 0.5
    both_found: 0.5
    control/both_whole: 0.5
    combat/hits_land: 0.5
    combat/false_drops: 0.5
  # The most that each may be worse than the best champion's so far.
  guards:
    swap_test: 0.02
    attack_swap_test: 0.05
    psnr: 1
    display/hits_land: 0.1
    display/false_drops: 0.1
    late/whole_and_obeying: 0.15
    both_found: 0.05
    drift/whole: 0.05
    control/both_whole: 0.05
    combat/hits_land: 0.1
    combat/stuns: 0.1
    combat/false_drops: 0.1
    combat/knockouts: 0.15
    search/faults: 0.1
    search/old_faults: 0.1
  slowdown: 0.25  # the share of the champion's frames a second that may be lost

# These two are for `wantofight evaluate` and `ablate`.
protocols:
  basic: 8    # Table 2's sequences in this and the next three categories
  composite: 3
  apart: 3
  contact: 4
  static: 2    # Table 3's sequences in this and the next three scenarios
  jump_over: 2
  chase: 2
  overlap: 2
  knockout: 2   # sequences that begin one blow from a KO
  assault: 1    # 16 seconds of one player attacking from full health
  block: 1      # one player attacks another who holds away: in the open,
  wall_block: 1   # and at a wall
  chords: 1     # 320 frames of any keys
  throw: 2      # these four are for a game with a projectile or a clock: one player throws;
  feint: 2      # both make motions that are nearly a throw's;
  clock: 1      # 20 seconds of play with no KO;
  timeout: 1    # and an idle round's last 10 seconds

sessions:
  count: 1      # long sessions, for Table 3 and drift; the paper has 100
  seconds: 70   # from 70 to 600

# The state reader, which says what each fighter does in a video. `evaluate`, `ablate` and `retrain` train it.
examples:
  frames: 400    # real frames that the state reader learns from

reader:
  width: 8
  steps: 6
  batch: 4
  optimizer: muon
  rate: 0.006
  warm_up: 20
  decay: 0.6
  clip: 1.0
  betas: [0.9, 0.99]

# The rest is for `wantofight evaluate` and `ablate`.
perceptual:
  frames: 4                    # of a sequence's 32, for LPIPS and DINOv2; 32 is all
  dino:                        # on the Hugging Face Hub or in a folder; null leaves it out
  lpips:                                                               # AlexNet, as a URL or a file; or null

judge:
  model:          # a vision-language model on the Hugging Face Hub, in a folder, or at the endpoint
  endpoint:       # an OpenAI-compatible base URL, for `evaluate --set`; its key goes in WANTOFIGHT_JUDGE_KEY
  sequences: 100  # the most that it judges of each scenario

# For the stages rewards, opponent and duels, and for `wantofight equip`. docs/agents.md explains them.
rewards:
  rounds: 2     # that bots play for the reward reader; a fifth are held out
  seconds: 3    # after which one is cut short
  steps: 4
  batch: 64
  optimizer: adamw
  rate: 0.003

opponent:  # PPO, inside the engine
  rivals: [keyboard, bot, wary_bot, wary_bot]  # each round draws one
  steps: 16      # chunks played
  matches: 4     # at once
  horizon: 4     # chunks of each between updates
  batch: 8
  epochs: 3
  rate: 0.001    # it falls to zero over the second half
  discount: 0.93
  entropy: 0.02

duels:
  suite: validation  # to choose settings on; keep `test` for figures that you publish
  rounds: 2          # for each player against each rival
  seconds: 1         # after which one is decided by health
  patterns: 2        # the fixed patterns of keys from which each search begins
