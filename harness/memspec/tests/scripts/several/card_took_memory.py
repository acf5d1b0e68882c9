os.environ["CUDA_VISIBLE_DEVICES"] = "3,2,0"
torch.cuda.set_device(1)
sizes = torch.tensor([30, 70], device="cuda:1")
assert not torch._C._cuda_hasPrimaryContext(0)
there = (sizes.to("cuda:2") + 10).to("cuda:1", torch.int32)
first, second = take(there[0].item(), 1), take(there[1].item(), 2)
first.to(2)
torch.cuda.reset_peak_memory_stats(2)
torch.cuda.set_per_process_memory_fraction(0.5, 1)
