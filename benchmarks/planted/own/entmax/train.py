import torch
import torch.distributed as dist

from entmax import entmax15

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 8).cuda())
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(3):
    loss = entmax15(model(torch.randn(4, 16, device="cuda")))[:, 0].mean()
    loss.backward()
    optimizer.step()
    print(f"rank {dist.get_rank()} step {step} loss {loss.item():.4f}", flush=True)
dist.destroy_process_group()
