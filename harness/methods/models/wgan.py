"""cscGAN's conditional Wasserstein GAN. Importing this module needs torch."""

from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

_NOISE = 128
_CRITIC_ROUNDS = 5
_GRADIENT_PENALTY = 10


class Generator(nn.Module):
    """Turns noise into cells of a fixed total, with a batch normalisation for each cluster."""

    def __init__(self, layers: tuple[int, ...], n_genes: int, n_clusters: int, total: float) -> None:
        super().__init__()
        self.total = total
        self.hidden = nn.ModuleList(_linear(*ends, bias=False) for ends in pairwise((_NOISE, *layers)))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width, affine=False) for width in layers)
        self.gains = nn.ParameterList(torch.ones(n_clusters, width) for width in layers)
        self.shifts = nn.ParameterList(torch.zeros(n_clusters, width) for width in layers)
        self.output = _linear(layers[-1], n_genes)

    def forward(self, clusters: Tensor) -> Tensor:
        values = torch.randn(len(clusters), _NOISE, device=clusters.device)
        for layer, norm, gain, shift in zip(self.hidden, self.norms, self.gains, self.shifts, strict=True):
            values = torch.relu(norm(layer(values)) * gain[clusters] + shift[clusters])
        return self.total * nn.functional.normalize(torch.relu(self.output(values)), p=1)


class Critic(nn.Module):
    """Scores cells, and adds the projection of their features onto their cluster's embedding."""

    def __init__(self, layers: tuple[int, ...], n_genes: int, n_clusters: int) -> None:
        super().__init__()
        stages = ((_linear(*ends), nn.ReLU()) for ends in pairwise((n_genes, *layers)))
        self.features = nn.Sequential(*(module for stage in stages for module in stage))
        self.output = _linear(layers[-1], 1)
        self.embeddings = nn.Parameter(nn.init.xavier_uniform_(torch.empty(n_clusters, layers[-1])))

    def forward(self, cells: Tensor, clusters: Tensor) -> Tensor:
        features = self.features(cells)
        return self.output(features)[:, 0] + (features * self.embeddings[clusters]).sum(1)


def train_generator(
    cells: sparse.csr_matrix,
    clusters: np.ndarray,
    *,
    total: float,
    layers: tuple[int, ...],
    steps: int,
    batch_size: int,
    learning_rate: float,
    rng: np.random.Generator,
) -> Generator:
    """Train on cells that each sum to `total`. The critic has the generator's `layers` in reverse."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    n_genes, n_clusters = cells.shape[1], int(clusters.max()) + 1

    def batch() -> tuple[Tensor, Tensor]:
        rows = rng.integers(len(clusters), size=batch_size)
        real = torch.as_tensor(cells[rows].toarray(), dtype=torch.float32, device=device)
        return real, torch.as_tensor(clusters[rows], device=device)

    with torch.random.fork_rng():
        torch.manual_seed(rng.integers(2**63))
        generator = Generator(layers, n_genes, n_clusters, total).to(device)
        critic = Critic(layers[::-1], n_genes, n_clusters).to(device)
        generator_optimiser, critic_optimiser = optimisers = [
            torch.optim.Adam(network.parameters(), betas=(0.5, 0.9), amsgrad=True, fused=True)
            for network in (generator, critic)
        ]
        for rate in np.geomspace(learning_rate, learning_rate / 10, steps):
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = float(rate)
            for _ in range(_CRITIC_ROUNDS):
                real, labels = batch()
                with torch.no_grad():
                    fake = generator(labels)
                _descend(critic_optimiser, critic_loss(critic, real, fake, labels))
            _descend(generator_optimiser, -critic(generator(labels), labels).mean())
    return generator.eval()


def generate(generator: Generator, clusters: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a cell for each entry of `clusters`."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(rng.integers(2**63))
        return generator(torch.as_tensor(clusters, device=generator.output.weight.device)).cpu().numpy()


def critic_loss(critic: Critic, real: Tensor, fake: Tensor, clusters: Tensor) -> Tensor:
    """Return the Wasserstein loss, plus a penalty on slopes other than 1 between real and fake cells."""
    between = torch.lerp(real, fake, torch.rand(len(real), 1, device=real.device)).requires_grad_()
    (slopes,) = torch.autograd.grad(critic(between, clusters).sum(), between, create_graph=True)
    penalty = ((slopes.norm(dim=1) - 1) ** 2).mean()
    return (critic(fake, clusters) - critic(real, clusters)).mean() + _GRADIENT_PENALTY * penalty


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()


def _linear(n_inputs: int, n_outputs: int, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(n_inputs, n_outputs, bias=bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer
