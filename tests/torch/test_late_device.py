"""The late device must compute what the CPU does, and only when it is waited for, since other tests rely on both."""

import copy
import threading

import pytest
import torch
import torch.nn.functional as F

pytestmark = [pytest.mark.own_process, pytest.mark.usefixtures("late")]

EXPRESSIONS = """
x * 2 + 1; 1 - x / 3; x.t()[1:].reshape(-1); x.sum(0); x.mean(); x.max(1); x @ x.t(); x.softmax(-1); x.double()
x.clone().add_(1).t().mul_(2); torch.cat([x, x]); torch.stack(x.unbind()); x[x > 0]; x[[0, 2]]; x.nonzero(); x.sort()
torch.arange(5, device=x.device); torch.eye(3, device=x.device); torch.tensor([1, 2], device=x.device); x.new_ones(2)
torch.zeros_like(x); torch.rand(4, device=x.device); torch.add(x, 1, out=x.new_empty(0)); x.sum().item(); x.tolist()
x.long() // x.new_full((), 2, dtype=torch.long); torch.where(x > 0, x, 0); x.expand(2, 3, 4).contiguous(); x[:0] + 1
torch.equal(x, x); x.view(torch.int32); torch.complex(x, x).conj() * 2; F.layer_norm(x, (4,)); copy.deepcopy(x)
F.scaled_dot_product_attention(x[None], x[None], x[None]); x.clone().resize_(20)[:12]; x.new_empty(0).set_(x)
x * torch.tensor(2.0); x.unfold(1, 2, 1); torch.linalg.inv(x[:, :3]); x.clone().index_fill_(0, x.argmax(0)[:1], 1)
"""


@pytest.mark.parametrize("expression", [each.strip() for each in EXPRESSIONS.strip().replace("\n", ";").split(";")])
def test_operators_agree_with_the_cpu(expression):
    x, results = torch.randn(3, 4), []
    for device in "late", "cpu":
        torch.manual_seed(1)
        results.append(eval(expression, {"torch": torch, "F": F, "copy": copy, "x": x.to(device)}))
    if isinstance(results[0], torch.Tensor):
        assert type(results[0]) is torch.Tensor and results[0].device == torch.device("late:0")
    torch.testing.assert_close(*results, check_device=False)


def test_training_agrees_with_the_cpu():
    nn, x, results = torch.nn, torch.randn(2, 1, 5, 5), []
    original = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(18, 3))
    for device in "late", "cpu":
        model = copy.deepcopy(original).to(device)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        F.cross_entropy(model(x.to(device)), torch.tensor([0, 2], device=device)).backward()
        optimizer.step()
        results.append(model.state_dict())
    torch.testing.assert_close(*results, check_device=False)


def test_a_copy_arrives_only_after_a_wait(late):
    host = torch.zeros(2)
    host.copy_(torch.ones(2, device="late") + 1, non_blocking=True)
    event, later = late.current_stream().record_event(), torch.ones(2, device="late").to("cpu", non_blocking=True)
    assert host.tolist() == [0, 0]
    event.synchronize()
    assert host.tolist() == [2, 2] and later.isnan().all()
    assert late.names()[1:4] == ["add.Tensor", "copy_", "Event.record"]


def test_a_read_waits_for_the_current_stream_only(late):
    with late.stream(side := torch.get_device_module("late").Stream()):
        x = torch.ones(1, device="late")
    assert x.isnan().item()
    late.current_stream().wait_stream(side)
    assert late.peek(x).isnan() and x.item() == 1


def test_a_hold_stops_later_work_and_the_streams_that_wait_for_it(late):
    side, before = late.Stream(), late.current_stream().record_event()
    with late.hold():
        x = torch.ones(1, device="late")
        side.wait_stream(late.current_stream())
        assert before.query() and not side.query()
        with pytest.raises(RuntimeError, match="holds back"):
            x.item()
        (waiter := threading.Thread(target=side.synchronize)).start()
        late.await_blocked()
    waiter.join()
    assert late.peek(x) == 1


def test_tensors_of_two_devices_do_not_mix():
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2, device="late") + torch.ones(2)
