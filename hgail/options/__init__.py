"""Every option, declared once, and each method's defaults. No TensorFlow."""
