"""What is on the scoreboard: our program, and how each peer's users would write it."""

from dataclasses import dataclass

from .data import OPERANDS
from .programs import Term, black_scholes, inputs, stored

# The sizes small, large and largest. Only a GPU runs the last, and without transfers.
STREAM = (1 << 10, 1 << 22, 1 << 26)
VECTOR = (1 << 10, 1 << 22, 1 << 24)
COSTLY = (1 << 10, 1 << 20, 1 << 24)
TABLE = (1 << 7, 1 << 16, 1 << 18)
GRAPH = (1 << 7, 1 << 17, 1 << 20)
PAIRS = (1 << 6, 1 << 12, 1 << 14)
SHEET = (32, 2048, 4096)
PRODUCT = (32, 1024, 4096)
CUBIC = (32, 512, 2048)


@dataclass
class Job:
    name: str
    term: Term
    sizes: tuple[int, int, int]
    peers: dict[str, str]
    """For each library, an expression in the operands' names. For faer, a routine of `measure-faer`."""
    goal: str

    @property
    def operands(self) -> list[str]:
        return inputs(self.term)

    @property
    def is_batch(self) -> bool:
        return self.name.endswith(", batch")

    @property
    def program(self) -> str:
        return stored(self.term, {name: "scalar" if self.is_batch else OPERANDS[name][0] for name in self.operands})


def job(call: str, sizes: tuple[int, int, int], goal: str = "", *, term: Term | None = None, **peers: str) -> Job:
    """`call` is an operation and its operands, or the name of `term`.

    The peer `array` is NumPy and CuPy, and `science` is SciPy and CuPy's copy of it.
    """
    for shared, library in (("array", "numpy"), ("science", "scipy")):
        if shared in peers:
            peers[library] = peers["cupy"] = peers.pop(shared)
    if term is None:
        call, *operands = call.split()
        term = (call, *(float(word) if word[0].isdigit() else word for word in operands))
    return Job(call, term, sizes, peers, goal)


def batch(call: str, sizes: tuple[int, int, int], goal: str = "", *, term: Term | None = None, **peers: str) -> Job:
    scalar = job(call, sizes, goal, term=term, **peers)
    return Job(f"{scalar.name}, batch", scalar.term, sizes, scalar.peers, goal)


OPTION = "spot, strike, years, rate, volatility"

# fmt: off
GROUPS: dict[str, list[Job]] = {
    "programs": [
        job("max(a x + y, 0)", STREAM, "fused",
            term=("vector.positive-part", ("vector.add", ("vector.scale", "x", 2.5), "y")),
            array="np.maximum(2.5 * x + y, 0)", torch="(2.5 * x + y).clamp(min=0)",
            numexpr="ne.evaluate('maximum(2.5 * x + y, 0)', {'x': x, 'y': y})"),
        job("mean squared error", VECTOR, term=("vector.mean", ("vector.square", ("vector.subtract", "x", "y"))),
            array="np.mean((x - y) ** 2)", torch="torch.nn.functional.mse_loss(x, y)"),
        batch("Black-Scholes", STREAM, "black-scholes", term=black_scholes(),
              array=f"black_scholes(np, special, {OPTION})", torch=f"black_scholes(torch, torch.special, {OPTION})",
              compiled=f"black_scholes(torch, torch.special, {OPTION})", numexpr=f"black_scholes_in_pieces({OPTION})"),
    ],
    "scalar": [
        batch("scalar.hyperbolic-tangent x", STREAM, "bandwidth", array="np.tanh(x)", torch="x.tanh()"),
        batch("scalar.arc-tangent-2 y x", VECTOR, array="np.arctan2(y, x)", torch="torch.atan2(y, x)"),
        batch("scalar.logistic x", VECTOR, science="special.expit(x)", torch="x.sigmoid()"),
        batch("special.error-function series", VECTOR, science="special.erf(series)", torch="series.erf()"),
        batch("special.log-gamma positive", VECTOR, science="special.gammaln(positive)", torch="positive.lgamma()"),
    ],
    "element-wise": [
        job("vector.add x y", STREAM, "bandwidth", array="x + y", torch="x + y"),
        job("vector.divide x y", STREAM, "bandwidth", array="x / y", torch="x / y"),
        job("vector.square-root positive", STREAM, "bandwidth", array="np.sqrt(positive)", torch="positive.sqrt()"),
        job("vector.exponential x", STREAM, "bandwidth", array="np.exp(x)", torch="x.exp()"),
        job("vector.natural-logarithm positive", STREAM, "bandwidth", array="np.log(positive)", torch="positive.log()"),
        job("vector.sine x", STREAM, "bandwidth", array="np.sin(x)", torch="x.sin()"),
        job("vector.power positive 1.7", STREAM, "bandwidth", array="positive**1.7", torch="positive**1.7"),
        job("vector.select mask x y", VECTOR, array="np.where(mask, x, y)", torch="torch.where(mask, x, y)"),
    ],
    "reductions": [
        job("vector.sum x", STREAM, "bandwidth", array="x.sum()", torch="x.sum()", bottleneck="bn.nansum(x)"),
        job("vector.dot x y", STREAM, "bandwidth", array="x @ y", torch="x @ y"),
        job("vector.l2-norm x", STREAM, "bandwidth", array="np.linalg.norm(x)", torch="torch.linalg.vector_norm(x)"),
        job("vector.maximum x", STREAM, "bandwidth", array="x.max()", torch="x.max()", bottleneck="bn.nanmax(x)"),
        job("vector.arg-maximum x", VECTOR, array="x.argmax()", torch="x.argmax()"),
    ],
    "scans and order": [
        job("vector.cumulative-sum x", STREAM, "scan", array="x.cumsum()", torch="x.cumsum(0)"),
        job("vector.compress x mask", VECTOR, array="x[mask]", torch="x[mask]"),
        job("boolean-vector.true-indices mask", VECTOR, array="np.flatnonzero(mask)", torch="mask.nonzero()"),
        job("vector.sort x", (1 << 10, 1 << 20, 1 << 26), "near", array="np.sort(x)", torch="x.sort().values"),
        job("vector.median x", COSTLY, "near", array="np.median(x)", torch="x.quantile(0.5)",
            bottleneck="bn.median(x)"),
        job("vector.quantile x 0.95", COSTLY, "near", array="np.quantile(x, 0.95)", torch="x.quantile(0.95)"),
        job("vector.rank x", COSTLY, scipy="stats.rankdata(x)", bottleneck="bn.rankdata(x)", torch="ranks(x)"),
        job("order.isotonic-regression x", COSTLY, scipy="optimize.isotonic_regression(x).x"),
    ],
    "sequence": [
        job("sequence.difference x 1", VECTOR, array="np.diff(x)", torch="x.diff()"),
        job("sequence.rolling-mean x 101", VECTOR, bottleneck="bn.move_mean(x, 101)[100:]",
            cupy="window_means(np, x, 101)", torch="torch.nn.functional.avg_pool1d(x[None], 101, 1)"),
        job("sequence.rolling-standard-deviation x 101", VECTOR, bottleneck="bn.move_std(x, 101)[100:]",
            cupy="np.sqrt(window_means(np, x * x, 101) - window_means(np, x, 101) ** 2)",
            torch="x.unfold(0, 101, 1).std(1, correction=0)"),
        job("sequence.rolling-maximum x 101", VECTOR, bottleneck="bn.move_max(x, 101)[100:]",
            science="ndimage.maximum_filter1d(x, 101)[50:-50]", torch="x.unfold(0, 101, 1).amax(1)"),
        job("sequence.rolling-median x 101", (1 << 10, 1 << 20, 1 << 22), bottleneck="bn.move_median(x, 101)[100:]",
            scipy="ndimage.median_filter(x, 101)[50:-50]", torch="x.unfold(0, 101, 1).median(1).values"),
        job("sequence.rolling-rank x 21", COSTLY, bottleneck="bn.move_rank(x, 21)[20:] * 10 + 11",
            torch="((w := x.unfold(0, 21, 1)) <= w[:, -1:]).sum(1)"),
        job("sequence.exponential-moving-average series 0.1", VECTOR,
            science="signal.lfilter(np.array([0.1]), np.array([1, -0.9]), series)"),
        job("sequence.convolution x taps", COSTLY, array="np.convolve(x, taps)", scipy="signal.oaconvolve(x, taps)"),
    ],
    "panels": [
        job("each-column:sequence.rolling-mean a 20", SHEET, bottleneck="bn.move_mean(a, 20, axis=0)[19:]",
            torch="a.unfold(0, 20, 1).mean(2)"),
        job("each-row:vector.rank a", SHEET, bottleneck="bn.rankdata(a, axis=1)", scipy="stats.rankdata(a, axis=1)",
            torch="a.argsort(1).argsort(1) + 1"),
    ],
    "complex and transforms": [
        job("complex-vector.magnitude z", VECTOR, array="np.abs(z)", torch="z.abs()"),
        job("transform.discrete-fourier x", COSTLY, "near", array="np.fft.fft(x)", scipy="fft.fft(x)",
            torch="torch.fft.fft(x)"),
        job("transform.inverse-discrete-fourier z", COSTLY, "near", array="np.fft.ifft(z)", scipy="fft.ifft(z)",
            torch="torch.fft.ifft(z)"),
    ],
    "matrix": [
        job("matrix.multiply a b", PRODUCT, "near", array="a @ b", torch="a @ b", faer="multiply"),
        job("matrix.multiply-vector a x", SHEET, array="a @ x", torch="a @ x", faer="multiply"),
        job("matrix.transpose a", SHEET, array="a.T.copy()", torch="a.T.contiguous()"),
        job("matrix.column-sums a", SHEET, array="a.sum(0)", torch="a.sum(0)"),
        job("matrix.solve a x", CUBIC, array="np.linalg.solve(a, x)", torch="torch.linalg.solve(a, x)", faer="solve"),
        job("matrix.inverse a", CUBIC, array="np.linalg.inv(a)", torch="torch.linalg.inv(a)", faer="inverse"),
        job("matrix.cholesky definite", CUBIC, array="np.linalg.cholesky(definite)",
            torch="torch.linalg.cholesky(definite)"),
        job("matrix.symmetric-eigenvalues symmetric", CUBIC, array="np.linalg.eigvalsh(symmetric)",
            torch="torch.linalg.eigvalsh(symmetric)", faer="eigenvalues"),
        job("matrix.exponential generator", CUBIC, scipy="linalg.expm(generator)", torch="generator.matrix_exp()"),
    ],
    "statistics": [
        job("statistics.sample-variance x", STREAM, "bandwidth", array="x.var(ddof=1)", torch="x.var()",
            bottleneck="bn.nanvar(x, ddof=1)"),
        job("statistics.population-skewness prices", VECTOR, scipy="stats.skew(prices)",
            array="skewness(prices)", torch="skewness(prices)"),
        job("vector.standardize x", VECTOR, array="(x - x.mean()) / x.std()",
            torch="(x - x.mean()) / x.std(correction=0)"),
        job("statistics.pearson-correlation x y", VECTOR, array="np.corrcoef(x, y)[0, 1]",
            torch="torch.cosine_similarity(x - x.mean(), y - y.mean(), 0)"),
        job("statistics.spearman-correlation x y", COSTLY, scipy="stats.spearmanr(x, y).statistic",
            torch="torch.corrcoef(torch.stack([ranks(x), ranks(y)]))[0, 1]"),
        job("statistics.kendall-tau-b x y", COSTLY, scipy="stats.kendalltau(x, y).statistic"),
        job("statistics.histogram x edges", VECTOR, array="np.histogram(x, 256, (-10, 10))[0]",
            torch="x.histc(256, -10, 10)"),
        job("statistics.covariance-matrix table", TABLE, array="np.cov(table.T, ddof=0)",
            torch="table.T.cov(correction=0)"),
        job("inequality.gini-coefficient positive", COSTLY, array="gini(np.sort(positive))",
            torch="gini(positive.sort().values)"),
    ],
    "probability and information": [
        batch("probability.normal-cdf series", VECTOR, science="special.ndtr(series)",
              torch="torch.special.ndtr(series)"),
        batch("probability.normal-quantile share", VECTOR, science="special.ndtri(share)",
              torch="torch.special.ndtri(share)"),
        job("probability.softmax x", VECTOR, science="special.softmax(x)", torch="x.softmax(0)"),
        job("probability.log-sum-exp x", VECTOR, science="special.logsumexp(x)", torch="x.logsumexp(0)",
            numpy="(top := x.max()) + np.log(np.exp(x - top).sum())"),
        job("information.shannon-entropy p", VECTOR, science="special.entr(p).sum()", numpy="-(p @ np.log(p))",
            torch="torch.special.entr(p).sum()"),
        job("information.kullback-leibler p q", VECTOR, science="special.rel_entr(p, q).sum()",
            numpy="p @ np.log(p / q)", torch="p @ (p / q).log()"),
        job("information.mutual-information joint", SHEET,
            array="(joint * np.log(joint / np.outer(joint.sum(1), joint.sum(0)))).sum()",
            torch="(joint * (joint / torch.outer(joint.sum(1), joint.sum(0))).log()).sum()"),
        job("markov.stationary-distribution@1 chain 50", CUBIC, array="steps(chain, 50)", torch="steps(chain, 50)"),
    ],
    "geometry": [
        job("geometry.path-length points", COSTLY, array="np.hypot(*np.diff(points, axis=0).T).sum()",
            torch="points.diff(dim=0).norm(dim=1).sum()"),
        job("geometry.polygon-area points", COSTLY, array="shoelace(*points.T)", torch="shoelace(*points.T)"),
        job("geometry.hausdorff-distance points others", PAIRS,
            scipy="max(spatial.distance.directed_hausdorff(*pair)[0] for pair in [(points, others), (others, points)])",
            torch="torch.maximum((d := torch.cdist(points, others)).amin(0).max(), d.amin(1).max())"),
        job("geometry.convex-hull points", COSTLY, scipy="hull(points)"),
    ],
    "graph": [
        job("graph.weighted-degree g", GRAPH, science="g @ (ones := np.ones(g.shape[0])) + g.T @ ones"),
        job("graph.page-rank g 0.85 20", GRAPH, science="page_rank(np, g, 0.85, 20)"),
        job("graph.connected-component-count g", GRAPH, scipy="csgraph.connected_components(g, directed=False)[0]"),
        job("graph.undirected-shortest-paths g 0", GRAPH, scipy="csgraph.dijkstra(g, directed=False, indices=0)"),
    ],
    "path": [
        job("path.maximum-decline prices", VECTOR, numpy="(np.maximum.accumulate(prices) - prices).max()",
            torch="(prices.cummax(0).values - prices).max()"),
        job("path.total-variation prices", VECTOR, array="np.abs(np.diff(prices)).sum()",
            torch="prices.diff().abs().sum()"),
    ],
    "transport": [
        job("transport.uniform-wasserstein x y 1", COSTLY, array="np.abs(np.sort(x) - np.sort(y)).mean()",
            torch="(x.sort().values - y.sort().values).abs().mean()"),
        job("transport.sinkhorn-coupling cost p q 0.05 50", CUBIC, array="sinkhorn(np.exp(cost / -0.05), p, q, 50)",
            torch="sinkhorn((cost / -0.05).exp(), p, q, 50)"),
        job("transport.minimum-assignment cost", CUBIC, scipy="optimize.linear_sum_assignment(cost)[1]"),
    ],
}
# fmt: on
