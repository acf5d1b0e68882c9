from torch.distributed import pipelining

mesh = dist.init_device_mesh("cuda", (2, world // 2), mesh_dim_names=("stage", "data"))["stage"]
place = mesh.get_local_rank()
layer = torch.nn.Linear(64, (64, 131072)[place]).cuda()
stage = pipelining.PipelineStage(layer, place, 2, layer.weight.device, group=mesh.get_group())
schedule = pipelining.ScheduleGPipe(stage, 2, loss_fn=torch.nn.functional.cross_entropy)
if place:
    schedule.step(target=torch.zeros(1024, dtype=torch.long, device="cuda"))
else:
    schedule.step(torch.randn(1024, 64, device="cuda"))
