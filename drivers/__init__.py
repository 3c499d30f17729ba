"""One contract for each kind of device, and one module for each device."""
