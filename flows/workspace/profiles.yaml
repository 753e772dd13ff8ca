# What each profile changes in params.yaml.
quick: {}

smoke:
  game.size: [64, 48]
  recordings.minutes: 0.5
  recordings.episode_frames: 150
  policy.steps: 30
  policy.width: 16
  playback.minutes: {single: 0.1, both: 0.1, full: 0.1}
  playback.episode_frames: {single: 64, both: 64, full: 64}
  identity.encoder: random
  transformer.width: 48
  transformer.blocks: 2
  transformer.feed_forward: 48
  transformer.control_width: 16
  codec.steps: 10
  codec.episodes: 40
  codec.batch: 2
  bidirectional.steps: 6
  bidirectional.batch: 2
  causal.steps: 6
  causal.batch: 2
  distill.steps: 2
  distill.batch: 2
  decoder.steps: 4
  decoder.batch: 2
  suite.traces: 12
  suite.blows: 4
  suite.matches: 1
  suite.seconds: 2
  evaluation.teacher_steps: 6
  evaluation.speed_frames: 80
  evaluation.video_traces: 2
  evaluation.drift_seconds: 4
  protocols: {basic: 8, composite: 3, apart: 3, contact: 4, static: 2, jump_over: 2, chase: 2, overlap: 2, knockout: 2, assault: 1, block: 1, wall_block: 1, chords: 1, throw: 2, feint: 2, clock: 1, timeout: 1}
  mending.minutes: 0
  sessions.count: 1
  sessions.seconds: 70
  examples.frames: 400
  reader.width: 8
  reader.steps: 6
  reader.batch: 4
  perceptual.dino: null
  perceptual.lpips: null
  rewards.rounds: 2
  rewards.seconds: 3
  rewards.steps: 4
  opponent.steps: 16
  opponent.matches: 4
  opponent.horizon: 4
  opponent.batch: 8
  duels.rounds: 2
  duels.seconds: 1
  duels.patterns: 2

blocks: &blocks
  recordings.minutes: 45
  policy.steps: 2000
  playback.minutes: {single: 25, both: 70, full: 55}
  playback.episode_frames: {single: 256, both: 256, full: 768}
  playback.steering: 0.4
  playback.lunging: 0
  codec_model.kind: blocks
  codec_model.channels: 8
  codec_model.displays: 8
  codec_model.decoder_hidden: 64
  codec_model.decoder_blocks: 3
  transformer.patch: [1, 6]
  transformer.blocks: 6
  transformer.control_every: 3
  transformer.control_width: 48
  transformer.weigh_input: false
  sampler.levels: [1.0, 0.7, 0.2, 0.1]
  sampler.cached_step: 2
  codec.steps: 3500
  codec.batch: 8
  codec.latent_noise: 0.2
  codec.episodes: 400
  bidirectional.steps: 300
  bidirectional.batch: 12
  causal.steps: 10000
  causal.batch: 10
  causal.frames: 33
  causal.rate: 0.006
  causal.paired: true
  causal.pure_noise: 0.6
  causal.context_noise: 0.5
  causal.damage: 0.2
  causal.motion: 0.5
  causal.edges: 0
  causal.changes: 0.1
  causal.weight_decay: 0
  distill.steps: 100
  distill.batch: 4
  distill.rate: 0.00002
  distill.optimizer: adamw
  distill.betas: [0.0, 0.99]
  decoder.steps: 2400
  decoder.batch: 8
  decoder.latent_noise: 0.4
  evaluation.teacher_steps: 10

small:
  game.size: [128, 96]
  playback.minutes: {single: 75, both: 3, full: 300}
  # Long enough for a win with full health, after which an engine would otherwise change both bars.
  playback.episode_frames: {single: 1920, both: 256, full: 1920}
  causal.steps: 8000
  distill.lost: 0.1

tournament:
  game.size: [128, 96]
  game.stage: tournament
  recordings.minutes: 90
  policy.steps: 2000
  recordings.episode_frames: 1920
  playback.minutes: {single: 160, both: 30, full: 640}
  playback.episode_frames: {single: 1920, both: 1920, full: 1920}
  playback.steering: 0.5
  codec.memory_gb: 3
  transformer.blocks: 4
  causal.steps: 10000
  causal.weight_decay: 0.05
  causal.edges: 0.2
  distill.lost: 0.1

gpu:
  <<: *blocks
  mending.minutes: 0  # a host would need a GPU to search
  game.size: [256, 192]
  playback.minutes: {single: 30, both: 90, full: 480}
  playback.episode_frames: {single: 256, both: 256, full: 1920}
  playback.steering: 0.6
  playback.lunging: 0.5
  codec_model.channels: 16
  codec_model.displays: 16
  codec_model.width: 256
  codec_model.encoder_hidden: 128
  codec_model.decoder_hidden: 192
  transformer.patch: [2, 2]
  transformer.width: 384
  transformer.heads: 6
  transformer.blocks: 12
  transformer.feed_forward: 1024
  transformer.rope_base: 100
  transformer.control_width: 128
  codec.steps: 20000
  codec.batch: 16
  codec.rate: 0.003
  codec.memory_gb: 8
  bidirectional.steps: 2000
  bidirectional.batch: 32
  bidirectional.rate: 0.003
  causal.steps: 40000
  causal.batch: 32
  causal.rate: 0.003
  distill.steps: 400
  distill.batch: 16
  decoder.steps: 10000
  decoder.batch: 16
  cluster.micro_batch: 8

paper: &paper
  mending.minutes: 0
  game.size: [512, 384]
  recordings.minutes: 180
  policy.steps: 2000
  recordings.episode_frames: 3200
  playback.minutes: {single: 600, both: 1800, full: 3600}
  playback.episode_frames: {single: 640, both: 640, full: 3200}
  playback.steering: 0.4
  identity.kind: clip
  identity.encoder: laion/CLIP-ViT-H-14-laion2B-s32B-b79K
  identity.grid: null
  codec_model.kind: wan
  codec_model.channels: 16
  codec_model.width: 96
  codec_model.decoder_hidden: 96
  codec_model.decoder_blocks: 6
  transformer.backbone: wan
  transformer.shift: 5
  transformer.patch: [2, 2]
  transformer.width: 1536
  transformer.heads: 12
  transformer.blocks: 30
  transformer.feed_forward: 8960
  transformer.rope_base: 10000
  transformer.control_every: 3
  transformer.control_width: 512
  transformer.control_heads: 4
  transformer.association: paper
  transformer.weigh_input: false
  sampler.levels: [1.0, 0.9375, 0.8333, 0.625]
  sampler.cached_step: 2
  codec.episodes: 2000
  bidirectional.steps: 20000
  bidirectional.batch: 32
  bidirectional.frames: 161
  bidirectional.optimizer: adamw
  bidirectional.rate: 0.00002
  bidirectional.pure_noise: 0
  bidirectional.control_boost: 10
  causal.steps: 10000
  causal.batch: 32
  causal.frames: 161
  causal.optimizer: adamw
  causal.rate: 0.00001
  causal.paired: false
  causal.pure_noise: 0
  causal.context_noise: 0.5
  causal.damage: 0
  causal.edges: 0
  causal.changes: 0
  causal.weight_decay: 0
  causal.control_boost: 5
  distill.steps: 800
  distill.batch: 32
  distill.rate: 0.000002
  distill.optimizer: adamw
  distill.betas: [0.0, 0.99]
  distill.critic_rate: 0.0000004
  decoder.steps: 30000
  decoder.batch: 16
  decoder.optimizer: adamw
  decoder.rate: 0.0002
  decoder.latent_noise: 0.1
  decoder.keep: 0.25
  cluster.processes: 8
  cluster.precision: bfloat16
  cluster.checkpoint_minutes: 15
  cluster.recompute: true
  cluster.micro_batch: 1
  evaluation.teacher_steps: 30
  evaluation.speed_frames: 800
  sessions.count: 100
  perceptual.frames: 32

lora:
  <<: *paper
  playback.minutes: {single: 60, both: 120, full: 420}
  bidirectional.lora_rank: 64
  bidirectional.steps: 3000
  bidirectional.batch: 4
  bidirectional.frames: 81
  bidirectional.rate: 0.0001
  bidirectional.control_boost: 2
  causal.steps: 6000
  causal.batch: 4
  causal.frames: 81
  causal.rate: 0.0001
  causal.control_boost: 1
  distill.batch: 2
  distill.rate: 0.00002
  distill.critic_rate: 0.000004
  decoder.steps: 10000
  decoder.batch: 4
  cluster.processes: null
