# A single-pixel camera under an unsteady lamp. A second photodiode in front of the DMD divides the lamp out.
camera: spc
sample: ""                # free text, kept in the run file

# To go from simulation to hardware, set `simulated: false` on both devices and give the port.
modulator:
  driver: dlpc900
  simulated: true
detector:
  driver: serial-photodiode
  simulated: true
  port: COM3              # on Linux, such as /dev/ttyACM0
  channels: 2             # the signal on A0, and the reference on A1

second_channel: reference

region:
  size: 64x64             # pixels, rows x columns

patterns:
  order: zigzag
  ratio: 0.25             # patterns per pixel; leave it out to show them all

timing:
  settle_s: 0.0005        # wait after each trigger
  samples: 32             # ADC samples of each channel in a reading

simulation:               # ignored by real devices
  scene: camera
  flaws:
    ripple: 0.1           # the lamp flickers by 10 % at 100 Hz
    drift: 0.1            # and wanders by as much
    drift_period_s: 5
