# A raster scanner: two motors point a light sensor at one pixel after another. One board with your own firmware
# moves them and reads it. See docs/rigs/scanning.md.
camera: scan
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false`, give the port, and copy the lines of your firmware.
detector:
  driver: serial-text
  simulated: true
  port: COM3              # on Linux, such as /dev/ttyACM0
  baud: 115200
  query: READ             # the line that asks for a reading; leave it out if the board prints them without end
  move: "MOVE {x} {y}"    # the line that moves the motors
  arrived: OK             # the board's answer when they are there; leave it out if it has none
  full_scale: 1023        # the reading at which it clips

# Motors on a board of their own take `move` and `arrived` from above:
# motor: {driver: serial-motor, port: COM4, move: "G0 X{x} Y{y}"}

region:
  size: 64x64             # pixels, rows x columns

scan:                     # in the motors' own unit; a negative step turns the image round
  x: {start: 1000, step: 15}
  y: {start: 1000, step: 15}
  serpentine: true        # every other row backwards; false is slower, and sharper with loose gears

timing:
  settle_s: 0             # wait after each move; it is raised if the readings need that
  samples: 1              # readings averaged for each pixel

simulation:               # ignored by real devices
  scene: camera           # a built-in picture, bars, points or an image file
  seed: 0                 # draws the bench's flaws
  flaws: {}               # such as {backlash: 2, pixel_s: 0.1}
