//! PyTorch's memory behaviour, modelled to the byte.
