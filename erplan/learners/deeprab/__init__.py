"""DeepRAB: a selection layer and a small network, as published or beside erplan's skip path.

`estimator` is the public class, `published` the paper's procedure, and `ensemble` erplan's. Both train the networks of
`network` by `training`. The skip path is fitted by `outcomes`, which runs the sampler of `skip` on the working
responses of `reweighting`.
"""
