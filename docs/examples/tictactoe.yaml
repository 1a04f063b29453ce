# Tic-tac-toe, paid for legal and for winning moves.
#   rewardlab rehearse tictactoe.yaml
plugins: [tictactoe.py]
game: tictactoe
rewards:
  legal_move:
  points:
data: {train: 600, test: 150}   # The game has only about 2,400 boards.
rehearse: {steps: 200}
