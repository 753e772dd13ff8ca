; Duel: a small two-player fighting game for the NES, written for these tests. It is seen from the side, and has
; 16-bit positions, a camera, jumps, a punch on B, health and rounds. Start leaves the title screen.
; Build it with: cl65 -t none --start-addr 0xBFF0 -o duel.nes duel.s
; With --asm-define DAMAGE, the byte `health` counts blows from 0 to a KO at 9 instead.

PPU_CONTROL = $2000
PPU_MASK    = $2001
PPU_STATUS  = $2002
PPU_SCROLL  = $2005
PPU_ADDRESS = $2006
PPU_DATA    = $2007
SPRITES     = $0200

scratch  = $00          ; 4 bytes
ticks    = $10
phase    = $11          ; 0 on the title screen, 1 in a fight, 2 after a KO
pause    = $12
camera   = $0340        ; a word
; Each fighter has a block, and X holds 0 or BLOCK.
BLOCK    = $20
across   = $0400        ; a word
height   = $0402
speed    = $0403
health   = $0404
punch    = $0405        ; frames left
pad      = $0406
on_screen = scratch + 2

.ifdef DAMAGE
FULL = 0
EMPTY = 9
BLOW = 1
.else
FULL = 12
EMPTY = 0
BLOW = <-1
.endif
FLOOR = 159
UP = $08
LEFT = $02
RIGHT = $01
START = $10
B = $40

.byte "NES", $1A, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0
.org $C000

.macro aim address
    lda #>address
    sta PPU_ADDRESS
    lda #<address
    sta PPU_ADDRESS
.endmacro

reset:
    sei
    ldx #$FF
    txs
:   bit PPU_STATUS
    bpl :-
    inx
:   lda #0
    sta $00,x
    sta $0300,x
    sta $0400,x
    lda #$F8
    sta SPRITES,x
    inx
    bne :-
:   bit PPU_STATUS
    bpl :-
    aim $3F00
:   lda palette,x
    sta PPU_DATA
    inx
    cpx #32
    bne :-
    aim $2000
    jsr paint
    jsr paint
    lda #$80
    sta PPU_CONTROL
:   jmp :-

; One name table: sky with scattered bricks, then a floor, then the attributes.
paint:
    ldy #0
@row:
    ldx #32
@tile:
    lda #2
    cpy #24
    bcs @put
    lda scratch
    asl
    asl
    clc
    adc scratch
    clc
    adc #17
    sta scratch
    cmp #215
    lda #0
    bcc @put
    lda #2
@put:
    cpy #30
    bcc :+
    lda #0
:   sta PPU_DATA
    dex
    bne @tile
    iny
    cpy #32
    bne @row
    rts

frame:
    lda #>SPRITES
    sta $4014
    bit PPU_STATUS
    lda camera
    sta PPU_SCROLL
    lda #0
    sta PPU_SCROLL
    lda camera + 1
    and #1
    ora #$80
    sta PPU_CONTROL
    lda #$1E
    sta PPU_MASK
    inc ticks
    jsr read_pads
    ldx phase
    bne :+
    lda pad
    and #START
    bne new_round
    rti
:   dex
    beq fight
    dec pause
    beq new_round
    rti

new_round:
    ldx #1
    stx phase
    stx across + 1
    stx across + BLOCK + 1
    lda #$50
    sta across
    lda #$A0
    sta across + BLOCK
    lda #FULL
    sta health
    sta health + BLOCK
    lda #0
    sta camera
    stx camera + 1
fight:
    ldx #0
    ldy #BLOCK
    jsr act
    ldx #BLOCK
    ldy #0
    jsr act
    jsr follow
    ldx #0
    ldy #0
    jsr draw
    ldx #BLOCK
    jsr draw
    rti

read_pads:
    ldx #1
    stx $4016
    dex
    stx $4016
    ldy #8
:   lda $4016
    lsr
    rol pad
    lda $4017
    lsr
    rol pad + BLOCK
    dey
    bne :-
    rts

; Fighter X moves, and may hit fighter Y.
act:
    lda across,x
    sec
    sbc camera
    sta on_screen
    lda pad,x
    and #LEFT
    beq @right
    lda on_screen
    cmp #12
    bcc @right
    lda across,x
    sbc #2
    sta across,x
    bcs @right
    dec across + 1,x
@right:
    lda pad,x
    and #RIGHT
    beq @jump
    lda on_screen
    cmp #228
    bcs @jump
    lda across,x
    adc #2
    sta across,x
    bcc @jump
    inc across + 1,x
@jump:
    lda height,x
    bne @fly
    lda pad,x
    and #UP
    beq @punch
    lda #10
    sta speed,x
@fly:
    lda height,x
    clc
    adc speed,x
    sta height,x
    dec speed,x
@punch:
    lda punch,x
    beq :+
    dec punch,x
    rts
:   lda pad,x
    and #B
    beq @done
    lda #14
    sta punch,x
    lda across,x
    sec
    sbc across,y
    clc
    adc #24
    cmp #49
    bcs @done
    lda height,y
    bne @done
    lda health,y
    clc
    adc #BLOW
    sta health,y
    cmp #EMPTY
    bne @done
    lda #2
    sta phase
    lda #150
    sta pause
@done:
    rts

; The camera takes a step towards the point between the fighters, on a stage of three screens.
follow:
    lda across
    sec
    sbc camera
    lsr
    sta scratch
    lda across + BLOCK
    sec
    sbc camera
    lsr
    clc
    adc scratch
    cmp #112
    bcc @left
    cmp #130
    bcc @done
    lda camera + 1
    cmp #2
    beq @done
    inc camera
    bne @done
    inc camera + 1
@done:
    rts
@left:
    lda camera
    bne :+
    lda camera + 1
    beq @done
    dec camera + 1
:   dec camera
    rts

; Fighter X from sprite Y on: eight tiles of body, a fist, and a mark that shows its health.
draw:
    lda across,x
    sec
    sbc camera
    sta on_screen
    lda #0
    sta scratch
@tile:
    lda scratch
    and #6
    asl
    asl
    adc #FLOOR + 1
    sbc height,x
    sta SPRITES,y
    lda scratch
    and #1
    asl
    asl
    asl
    adc on_screen
    jsr place
    inc scratch
    lda scratch
    cmp #8
    bne @tile
    lda #$F8
    sta SPRITES,y
    lda punch,x
    cmp #6
    bcc :+
    lda #FLOOR + 8
    sbc height,x
    sta SPRITES,y
:   lda on_screen
    clc
    adc reach,x
    jsr place
    lda #16
    sta SPRITES,y
    txa
    clc
    adc health,x
    asl
    asl
    adc #16
place:
    sta SPRITES + 3,y
    lda #1
    sta SPRITES + 1,y
    txa
    beq :+
    lda #1
:   sta SPRITES + 2,y
    iny
    iny
    iny
    iny
    rts

reach:
    .byte 16
    .res BLOCK - 1
    .byte <-8
palette:
    .byte $21, $17, $07, $27, $21, 0, 0, 0, $21, 0, 0, 0, $21, 0, 0, 0
    .byte $21, $16, $30, $0F, $21, $1A, $28, $0F, $21, 0, 0, 0, $21, 0, 0, 0

.res $FFFA - *
.word frame, reset, reset

; The tiles: nothing, a part of a body, and a brick.
.res 16
.byte $7E, $FF, $C3, $C3, $C3, $C3, $FF, $7E, 0, 0, $3C, $3C, $3C, $3C, 0, 0
.byte $FE, $FE, $FE, 0, $EF, $EF, $EF, 0, $01, $01, $01, $FF, $10, $10, $10, $FF
.res $2000 - 48
