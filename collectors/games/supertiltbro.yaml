# Super Tilt Bro 1.0, a homebrew game for the NES. It is someone else's work: do not publish its ROM, its frames or
# weights trained on it.
format: 1
name: supertiltbro
core: fceumm
rom: super-tilt-bro.nes
options:
  fceumm_overscan: disabled # all 256x240 pixels, since fighters are thrown to the edges
lag: 0
buttons:
  jump: UP
  left: LEFT
  crouch: DOWN
  right: RIGHT
  light_punch: A # attack
  light_kick: A
  heavy_punch: B # special
  heavy_kick: B
boot:
  - {frames: 300}
  - {frames: 5, hold: [START]}
  - {frames: 120}
  - {frames: 5, hold: [DOWN]}
  - {frames: 10}
  - {frames: 5, hold: [DOWN]}
  - {frames: 10}
  - {frames: 5, hold: [LEFT]} # a person plays player 2
  - {frames: 20}
  - {frames: 5, hold: [START]}
  - {frames: 120}
  - {frames: 5, hold: [START]}
  - {frames: 120}
  - {frames: 5, hold: [START]} # the stage Flatland
  - {frames: 120}
starts:
  - players: [green, red]
cross:
  - {rows: 24, p1: [right], p2: [left]}
warm_up: 12 # a longer walk goes over the edge
players:
  - left: {address: 0x05, offset: -4}
    top: {address: 0x07, offset: 1}
    size: [16, 16]
    health: {address: 0x31, scale: -0.005, offset: 1} # damage stops at 199%, and a new life clears it
  - left: {address: 0x06, offset: -4}
    top: {address: 0x08, offset: 1}
    size: [16, 16]
    health: {address: 0x32, scale: -0.005, offset: 1}
in_fight:
  - {address: 0xE4, equals: 0} # the screen, which is 2 once a player has lost all five lives
