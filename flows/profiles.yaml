# What each profile changes in params.yaml.
quick: {}

smoke:
  recordings.minutes: 0.5
  recordings.episode_frames: 150
  policy.steps: 30
  policy.width: 16
  playback.minutes: {single: 0.1, both: 0.1, full: 0.1}
  playback.episode_frames: {single: 64, both: 64, full: 64}
  identity.encoder: random
  codec_model.width: 32
  codec_model.encoder_hidden: 8
  codec_model.decoder_hidden: 8
  codec_model.decoder_blocks: 1
  transformer.width: 48
  transformer.blocks: 2
  transformer.feed_forward: 48
  transformer.control_width: 16
  codec.steps: 10
  codec.batch: 2
  bidirectional.steps: 6
  bidirectional.batch: 2
  causal.steps: 6
  causal.batch: 2
  distill.steps: 2
  distill.batch: 2
  decoder.steps: 4
  decoder.batch: 2
  suite.name: validation
  suite.traces: 12
  evaluation.teacher_steps: 6
  evaluation.speed_frames: 80
  evaluation.video_traces: 2
  evaluation.drift_seconds: 4
  protocols: {basic: 8, composite: 3, apart: 3, contact: 4, static: 2, jump_over: 2, chase: 2, overlap: 2, knockout: 2}
  sessions.count: 1
  sessions.seconds: 70
  examples.frames: 400
  reader.width: 8
  reader.steps: 6
  reader.batch: 4
  perceptual.dino: random
  perceptual.lpips: null

small:
  game.size: [128, 96]
  recordings.minutes: 90
  playback.minutes: {single: 60, both: 240, full: 300}
  codec_model.channels: 16
  codec_model.width: 128
  codec_model.encoder_hidden: 96
  codec_model.decoder_hidden: 128
  transformer.patch: [2, 2]
  transformer.width: 192
  transformer.heads: 6
  transformer.feed_forward: 512
  transformer.control_width: 96
  codec.steps: 8000
  codec.batch: 16
  bidirectional.steps: 1500
  bidirectional.frames: 33
  causal.steps: 12000
  causal.batch: 16
  causal.rate: 0.003
  causal.damage: 0.4
  distill.steps: 400
  decoder.steps: 3000
