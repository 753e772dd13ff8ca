# Atari Boxing on Stella, for two players. The ROM is a commercial game: do not publish it, its frames or weights
# trained on it.
format: 1
name: boxing
backend: libretro
core: package:stable_retro/cores/stella_libretro
rom: package:ale_py/roms/boxing.bin
junk: [{offset: 377, bytes: 16}]
frame_skip: 2
lag: 0
overhead: true
buttons:
  jump: UP
  left: LEFT
  crouch: DOWN
  right: RIGHT
  light_punch: B
  light_kick: B
  heavy_punch: B
  heavy_kick: B
boot:
  - {frames: 30}                # a state saved sooner after power-on does not replay exactly
  - {frames: 4, hold: [SELECT]} # without this the console plays player 2
  - {frames: 4}
  - {frames: 4, hold: [START]}
  - {frames: 40}                # player 2 cannot punch at first
starts:
  - players: [white, black]
cross: # each starts in a corner, and walks along the ropes
  - {rows: 30, p1: [right], p2: [left]}
warm_up: 48
players:
  - left: {address: 32, offset: 5}
    top: {address: 34, offset: 38}
    size: [14, 47]
    health: {address: 19, bcd: true, scale: -0.01, offset: 1} # the opponent's score; 100 is a KO
  - left: {address: 33, offset: 3}
    top: {address: 35, offset: 37}
    size: [14, 47]
    health: {address: 18, bcd: true, scale: -0.01, offset: 1}
round_over:
  - [{address: 16, equals: 11}, {address: 17, equals: 0}] # the clock shows 0:00
  - [{address: 18, equals: 192}]                          # a score shows KO
  - [{address: 19, equals: 192}]
