# A single-pixel camera that streams: a DLPC900 on a video output, and a photodiode on an NI analog input.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices. See docs/rigs/streaming.md.
modulator:
  driver: dlpc900-video
  simulated: true
  display: 1              # which of the computer's displays the board is, from 0
  input: hdmi             # or displayport
  usb: pyusb              # on Windows and macOS, hid
detector:
  driver: ni-daqmx
  simulated: true
  device: Dev1
  inputs: [ai0]
  trigger_input: PFI0     # the board's TRIG_OUT_2

region:
  size: 128x128           # pixels, rows x columns

patterns:
  order: zigzag
  ratio: 0.25             # patterns per pixel; leave it out to show them all

timing:                   # this fits 24 planes into a frame at 60 Hz; a slower reading gets fewer
  settle_s: 0.0004        # wait after each trigger
  samples: 10             # ADC samples averaged in each reading

simulation:               # ignored by real devices
  scene: camera
  flaws: {}               # such as {video_drops: 0.01, video_repeats: 0.01, video_tears: 0.01}
