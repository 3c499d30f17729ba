# A single-pixel camera with a photodiode on each side of the DMD. One frame gives a pattern and its complement.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices.
modulator:
  driver: dlpc900
  simulated: true
detector:
  driver: ni-daqmx
  simulated: true
  device: Dev1
  inputs: [ai0, ai1]      # the light of the on mirrors, and that of the off mirrors
  mode: stream            # records the trigger too, so that no block has to be played twice
  trigger_input: ai3
  grounded_input: ai2     # wired to ground; it keeps the trigger out of the first input

second_channel: complement

region:
  size: 64x64             # pixels, rows x columns

patterns:
  order: zigzag
  ratio: 0.25             # patterns per pixel; leave it out to show them all

timing:
  settle_s: 0.0005        # wait after each trigger
  samples: 64             # ADC samples of each input in a reading

simulation:               # ignored by real devices
  scene: camera
  flaws: {}               # such as {second_gain: 0.5}
