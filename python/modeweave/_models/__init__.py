"""CP and Tucker models, and the functions that fit, load and convert them."""
