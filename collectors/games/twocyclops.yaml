# Two Cyclops and Friends, a homebrew game for the Mega Drive. It is someone else's work: do not publish its ROM, its
# frames or weights trained on it.
format: 1
name: twocyclops
core: picodrive
rom: twocyclops-fight.bin
options:
  picodrive_renderer: good # the same pixels in this game, and faster
lag: 1
buttons:
  jump: UP
  left: LEFT
  right: RIGHT
  light_punch: B # the game's one attack
  light_kick: B
  heavy_punch: B
  heavy_kick: B
boot: # to the choice of characters
  - {frames: 300}
  - {frames: 5, hold: [START]}
  - {frames: 120}
  - {frames: 5, hold: [START]}
  - {frames: 120}
# Blue, green, wolf and farmer are 0, 1, 3 and 6 presses of Right away. The two choices together decide the stage.
starts:
  - players: [blue, green] # in the ruins
    presses:
      - &p2 {frames: 3, hold_p2: [RIGHT]}
      - &gap {frames: 15}
      - &ready {frames: 6, hold: [START]}
      - &go {frames: 6, hold_p2: [START]}
      - &land {frames: 120}
  - players: [wolf, blue] # under the palms
    presses: [&p1 {frames: 3, hold: [RIGHT]}, *gap, *p1, *gap, *p1, *gap, *ready, *go, *land]
  - players: [green, wolf] # in the ruins
    presses: [&both {frames: 3, hold: [RIGHT], hold_p2: [RIGHT]}, *gap, *p2, *gap, *p2, *gap, *ready, *go, *land]
  - players: [blue, farmer] # under the palms
    presses: [*p2, *gap, *p2, *gap, *p2, *gap, *p2, *gap, *p2, *gap, *p2, *gap, *ready, *go, *land]
  - players: [farmer, green] # in the ruins
    presses: [*both, *gap, *p1, *gap, *p1, *gap, *p1, *gap, *p1, *gap, *p1, *gap, *ready, *go, *land]
  - players: [wolf, farmer] # under the palms
    presses: [*both, *gap, *both, *gap, *both, *gap, *p2, *gap, *p2, *gap, *p2, *gap, *ready, *go, *land]
cross:
  - {rows: 30, p1: [right], p2: [left]}
ram: {base: 0xFF0000, swapped: true}
players:
  - left: {address: 0xFF006E, bytes: 2, signed: true, minus: &camera {address: 0xFF010C, bytes: 2}, offset: -16}
    top: {address: 0xFF0070, bytes: 2, signed: true, offset: -24}
    size: [32, 32]
    health: {address: 0xFF0078, bytes: 2, scale: -0.11112, offset: 1} # counts damage, and 9 is a KO
  - left: {address: 0xFF0096, bytes: 2, signed: true, minus: *camera, offset: -16}
    top: {address: 0xFF0098, bytes: 2, signed: true, offset: -24}
    size: [32, 32]
    health: {address: 0xFF00A0, bytes: 2, scale: -0.11112, offset: 1}
round_over:
  - [{address: 0xFF0078, bytes: 2, at_least: 9}]
  - [{address: 0xFF00A0, bytes: 2, at_least: 9}]
ko_rows: 30
