# The King of Fighters '97 on FBNeo. The ROM and BIOS are commercial: do not publish them, their frames or weights
# trained on them. FBNeo's licence is non-commercial.
#
# Only the wiring of the pads and of the RAM has been run, on a stand-in set. The addresses come from
# peon2/fbneo-training-mode and duhuaiyu/AIbotForKof97. They, `lag`, `cross`, the boxes' offsets and the timings are
# not verified on the game: `wantofight discover --check` tests them on yours.
format: 1
name: kof97
backend: libretro
core: fbneo
rom: kof97.zip
bios: neogeo.zip
options:
  fbneo-diagnostic-input: None # or holding Start opens the service menu
frame_skip: 2
lag: 1
display: [512, 384]
buttons:
  jump: UP
  left: LEFT
  crouch: DOWN
  right: RIGHT
  light_punch: B # Neo Geo A
  light_kick: A  # B
  heavy_punch: Y # C
  heavy_kick: X  # D
forbidden:
  chords: # roll, blow-back attack and power gauge
    - [light_punch, light_kick]
    - [heavy_punch, heavy_kick]
  motions: # each also covers the longer motions that hold it
    - {directions: 26, within: 12} # quarter and half circles
    - {directions: 623, within: 12}
    - {directions: 46, within: 8}  # charges
    - {directions: 28, within: 8}
boot:
  - {frames: 30}
starts: []
portraits: {}
cross:
  - {rows: 20, p1: [right], p2: [left]}
  - {rows: 4, p1: [jump, right], p2: [left]}
  - {rows: 10, p2: [left]}
  - {rows: 20}
warm_up: 30
ram: {base: 0x100000, swapped: true}
players:
  - left: {address: 0x108118, bytes: 2, signed: true, minus: {address: 0x10B0CA, bytes: 2, signed: true}, offset: -40}
    top: {address: 0x108126, bytes: 2, signed: true, offset: -126}
    size: [64, 110]
    health: {address: 0x108239, signed: true, scale: 0.00971} # full is 103
  - left: {address: 0x108318, bytes: 2, signed: true, minus: {address: 0x10B0CA, bytes: 2, signed: true}, offset: -40}
    top: {address: 0x108326, bytes: 2, signed: true, offset: -126}
    size: [64, 110]
    health: {address: 0x108439, signed: true, scale: 0.00971}
pins:
  - {address: 0x10A83A, bytes: 2, value: 0x6000} # the timer stays at 60
in_fight:
  - {address: 0x10A83E, mask: 0x80, equals: 0} # sources give 32 or 0, and agree that bit 7 is clear
round_over:
  - [{address: 0x108239, signed: true, at_most: 0}]
  - [{address: 0x108439, signed: true, at_most: 0}]
ko_rows: 45
