"""HTTP views of the runtime. They translate and hold no rules."""
