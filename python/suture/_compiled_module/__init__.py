"""Implements `suture.compile` for a `torch.nn.Module`, without importing PyTorch.

The result is a *proxy*, which shares the state of the original module and runs compiled code (`proxies.py`). Each
method of the module's class is one of these kinds (`method_kinds.py`):

- A *forward method* is `forward`, or a public method that it refers to. It is compiled.
- A *standalone method* computes without calling `forward` or a submodule. It is compiled, with graph breaks allowed.
- An *identity method* asks which object `self` is. It runs on the original module.
- A *monitored method* is any other public method, such as `generate`. It runs in CPython with the proxy as `self`, and
  is compiled after all if it turns out to call no compiled code (`monitored_methods.py`).
- The rest, such as private methods, generators and the methods of `torch.nn`, are simply inherited.

A method that runs in CPython is given *submodule proxies* in place of submodules, so that its calls of them are
compiled. `escape_analysis.py` decides where the program could not tell the difference.
"""
