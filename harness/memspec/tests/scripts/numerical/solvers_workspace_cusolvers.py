from ctypes import CDLL, byref, c_int, c_void_p

torch.linalg.inv(loss.expand(4, 4))
simulated, real = CDLL(None), CDLL(next(line.split()[-1] for line in open("/proc/self/maps") if "libcusolver." in line))
handle, options, size, null = c_void_p(), c_void_p(), c_int(), c_void_p()
assert simulated.cusolverDnCreate(byref(handle)) == real.cusolverDnCreateSyevjInfo(byref(options)) == 0
for batch, elements in ((1, 2077), (256, 269572)):
    simulated.cusolverDnCheevjBatched_bufferSize(handle, 1, 0, 4, null, 4, null, byref(size), options, batch)
    assert size.value == elements
