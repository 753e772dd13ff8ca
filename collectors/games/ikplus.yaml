# IK+ Deluxe, a homebrew game for the Mega Drive. It is someone else's work, and remakes a commercial game: do not
# publish its ROM, its frames or weights trained on it.
#
# Nothing here reads the game's RAM. It has one button: alone it blocks, and with a direction it strikes. Down and the
# diagonals strike without it.
format: 1
name: ikplus
core: picodrive
rom: ikplusdeluxe.bin
options:
  picodrive_renderer: good # the same pixels in this game, and faster
lag: 1
buttons:
  jump: UP
  left: LEFT
  crouch: DOWN
  right: RIGHT
  light_punch: Y # the Mega Drive's A
  light_kick: Y
  heavy_punch: Y
  heavy_kick: Y
boot:
  - {frames: 300}
  - {frames: 5, hold: [START]}
  - {frames: 240}
  - {frames: 5, hold: [DOWN]} # Versus Game
  - {frames: 30}
  - {frames: 5, hold: [START]}
  - {frames: 200}
starts:
  - players: [white, yellow]
cross: # they walk through each other, and must then turn
  - {rows: 46, p1: [right], p2: [left]}
  - {rows: 16}
  - {rows: 5, p1: [left], p2: [right]}
  - {rows: 8}
warm_up: 16
