//! Plane geometry on lattices, where 128-bit integers give every predicate exactly.

use std::collections::BTreeSet;

use fastrand::Rng;
use mathblocks::{Point, Value};

use super::{apply, assert_close, number, reals};

type Spot = (i128, i128);

/// A unit and an offset that place a lattice without rounding.
#[derive(Clone, Copy, Debug)]
struct Frame(f64, f64);

const FRAMES: [Frame; 4] =
    [Frame(1.0, 0.0), Frame(0.25, 1e9), Frame(5e-324, 0.0), Frame(f64::from_bits(0x7e00 << 48), 0.0)];

impl Frame {
    fn set(self, spots: &[Spot]) -> Value {
        let place = |k: i128| k as f64 * self.0 + self.1;
        Value::point_set(spots.iter().map(|&(x, y)| Point { x: place(x), y: place(y) }).collect()).unwrap()
    }
}

fn turn(a: Spot, b: Spot, c: Spot) -> i128 {
    (b.0 - a.0) * (c.1 - a.1) - (b.1 - a.1) * (c.0 - a.0)
}

fn dot(corner: Spot, a: Spot, b: Spot) -> i128 {
    (a.0 - corner.0) * (b.0 - corner.0) + (a.1 - corner.1) * (b.1 - corner.1)
}

fn distance(a: Spot, b: Spot) -> f64 {
    (dot(a, b, b) as f64).sqrt()
}

fn is_inside_circle([a, b, c]: [Spot; 3], d: Spot) -> bool {
    let lifted = dot(d, a, a) * turn(d, b, c) + dot(d, b, b) * turn(d, c, a) + dot(d, c, c) * turn(d, a, b);
    lifted.signum() * turn(a, b, c).signum() > 0
}

/// Crowded, scattered, collinear, cocircular or nearly collinear points, by `style`.
fn lattice(rng: &mut Rng, n: usize, style: usize) -> Vec<Spot> {
    let ring: Vec<Spot> = (-65..=65)
        .flat_map(|x| (-65..=65).map(move |y| (x, y)))
        .filter(|(x, y)| x * x + y * y == 65 * 65)
        .collect();
    let mut spot = || match (style % 6, rng.i128(-9..=9)) {
        (0, _) => (rng.i128(-2..=2), rng.i128(-2..=2)),
        (1, k) => (k, rng.i128(-4..=4)),
        (2, _) => (rng.i128(-9999..=9999), rng.i128(-9999..=9999)),
        (3, k) => (k * (style / 6 % 2) as i128, 3 * k),
        (4, k) if k < 8 => ring[rng.usize(..ring.len())],
        (4, _) => (rng.i128(-90..=90), rng.i128(-90..=90)),
        (_, k) => (k * 9_227_465 + rng.i128(0..=1), k * 5_702_887 + rng.i128(0..=1)),
    };
    (0..n).map(|_| spot()).collect()
}

fn triples(n: usize) -> impl Iterator<Item = [usize; 3]> {
    (0..n).flat_map(move |i| (i + 1..n).flat_map(move |j| (j + 1..n).map(move |k| [i, j, k])))
}

fn ends(name: &str, points: Value) -> Vec<(usize, usize)> {
    let graph = apply(name, &[points]);
    graph.as_edges().unwrap().iter().map(|edge| (edge.from as usize, edge.to as usize)).collect()
}

#[test]
fn proximity_graphs_match_their_definitions() {
    let mut rng = Rng::with_seed(1);
    for style in 0..240 {
        let n = rng.usize(2..48);
        let spots = lattice(&mut rng, n, style);
        let mut delaunay = BTreeSet::new();
        for [i, j, k] in triples(n) {
            let corners = [spots[i], spots[j], spots[k]];
            if turn(spots[i], spots[j], spots[k]) != 0 && !spots.iter().any(|&d| is_inside_circle(corners, d))
            {
                delaunay.extend([(i, j), (i, k), (j, k)]);
            }
        }
        if delaunay.is_empty() {
            let mut order = Vec::from_iter(0..n);
            order.sort_by_key(|&i| spots[i]);
            delaunay.extend(order.windows(2).map(|pair| (pair[0].min(pair[1]), pair[0].max(pair[1]))));
        }
        let pairs = (0..n).flat_map(|i| (i + 1..n).map(move |j| (i, j)));
        let gabriel =
            Vec::from_iter(pairs.filter(|&(i, j)| spots.iter().all(|&k| dot(k, spots[i], spots[j]) >= 0)));
        for frame in FRAMES {
            let points = frame.set(&spots);
            assert_eq!(
                ends("geometry.delaunay-graph", points.clone()),
                Vec::from_iter(delaunay.clone()),
                "{spots:?}"
            );
            assert_eq!(ends("geometry.gabriel-graph", points), gabriel, "{spots:?} in {frame:?}");
        }
    }
}

#[test]
fn depths_match_their_definitions() {
    let mut rng = Rng::with_seed(2);
    for style in 0..120 {
        let n = rng.usize(3..50);
        let mut spots = lattice(&mut rng, n + 1, style);
        let q = spots.pop().unwrap();
        let contains = |[a, b, c]: [Spot; 3]| {
            let sense = turn(a, b, c).signum();
            sense != 0 && [turn(a, b, q), turn(b, c, q), turn(c, a, q)].iter().all(|side| side * sense >= 0)
        };
        let containing = triples(n).filter(|triple| contains(triple.map(|i| spots[i]))).count();
        // The least count belongs to a line that is turned a little from one through a sample point.
        let count = |through, side: i128, tilt: i128| {
            spots
                .iter()
                .filter(|&&p| (side * turn(q, through, p), tilt * dot(q, through, p)) >= (0, 0))
                .count()
        };
        let counts =
            spots.iter().flat_map(|&p| [(1, 1), (1, -1), (-1, 1), (-1, -1)].map(|(s, t)| count(p, s, t)));
        let least = counts.min().unwrap();
        for frame in FRAMES {
            let operands = [frame.set(&spots), frame.set(&[q])];
            assert_eq!(
                number("geometry.simplicial-depth", &operands),
                containing as f64 / triples(n).count() as f64
            );
            assert_eq!(number("geometry.halfspace-depth", &operands), least as f64 / n as f64);
        }
    }
}

#[test]
fn hulls_of_many_stretches_are_convex_and_enclose_all() {
    let mut rng = Rng::with_seed(3);
    for style in 0..36 {
        let mut spots = lattice(&mut rng, 900, style);
        if style >= 24 {
            spots.fill_with(|| Some(rng.i128(-400..400)).map(|x| (x, x * x + rng.i128(0..3))).unwrap());
        }
        let points = [FRAMES[0].set(&spots)];
        let hull = apply("geometry.convex-hull", &points);
        let hull = Vec::from_iter(hull.as_points().unwrap().iter().map(|p| (p.x as i128, p.y as i128)));
        assert_eq!(hull.first(), spots.iter().min());
        assert!(hull.contains(spots.iter().max().unwrap()) && BTreeSet::from_iter(&hull).len() == hull.len());
        for (k, &a) in hull.iter().enumerate() {
            let b = hull[(k + 1) % hull.len()];
            let c = hull[(k + 2) % hull.len()];
            assert!(spots.contains(&a) && (hull.len() < 3 || turn(a, b, c) > 0));
            assert!(spots.iter().all(|&p| turn(a, b, p) >= 0));
        }
        let widest = hull.iter().flat_map(|&a| hull.iter().map(move |&b| distance(a, b))).fold(0.0, f64::max);
        assert_close(&[number("geometry.diameter", &points)], &[widest], 1e-15);
    }
}

#[test]
fn distances_between_sets_match_plain_loops() {
    let mut rng = Rng::with_seed(4);
    for style in 0..24 {
        let n = rng.usize(1..700);
        let m = rng.usize(1..200);
        let a = lattice(&mut rng, n, style);
        let b = lattice(&mut rng, m, style + style / 12);
        let operands = [FRAMES[1].set(&a), FRAMES[1].set(&b)];
        let nearest = |p, set: &[Spot]| set.iter().map(|&q| distance(p, q)).fold(f64::INFINITY, f64::min);
        let gaps = a.iter().map(|&p| nearest(p, &b)).chain(b.iter().map(|&p| nearest(p, &a)));
        assert_close(
            &[4.0 * number("geometry.hausdorff-distance", &operands)],
            &[gaps.fold(0.0, f64::max)],
            1e-15,
        );

        let mut table = vec![vec![f64::INFINITY; m + 1]; n + 1];
        table[0][0] = 0.0;
        for (i, j) in (0..n).flat_map(|i| (0..m).map(move |j| (i, j))) {
            table[i + 1][j + 1] =
                table[i][j].min(table[i][j + 1]).min(table[i + 1][j]).max(distance(a[i], b[j]));
        }
        assert_close(&[4.0 * number("geometry.discrete-frechet-distance", &operands)], &[table[n][m]], 1e-15);

        // Prim's method.
        let mut outside = Vec::from_iter(a[1..].iter().map(|&p| (distance(p, a[0]), p)));
        let mut merges = vec![];
        while let Some(k) = (0..outside.len()).min_by(|&i, &j| outside[i].0.total_cmp(&outside[j].0)) {
            let (gap, joined) = outside.swap_remove(k);
            merges.push(gap / 4.0);
            outside.iter_mut().for_each(|(gap, p)| *gap = gap.min(distance(*p, joined)));
        }
        merges.sort_by(f64::total_cmp);
        assert_close(&reals("topology.zero-dimensional-persistence", &operands[..1]), &merges, 1e-15);
    }
}

#[test]
fn predicates_see_the_smallest_number_beside_the_largest() {
    let set = |points: &[(f64, f64)]| {
        Value::point_set(points.iter().map(|&(x, y)| Point { x, y }).collect()).unwrap()
    };
    let r = 1e300;
    let tiny = 5e-324;
    // A corner of a square moves along the circle's tangent, and so out of the circle.
    let kite = set(&[(r, tiny), (0.0, r), (-r, 0.0), (0.0, -r)]);
    assert_eq!(ends("geometry.delaunay-graph", kite), [(0, 1), (0, 3), (1, 2), (1, 3), (2, 3)]);
    for (y, is_inside) in [(-tiny, true), (0.0, true), (tiny, false)] {
        let operands = [set(&[(-r, -r), (r, -r), (r, r)]), set(&[(0.0, y)])];
        assert_eq!(apply("geometry.contains-point", &operands).as_boolean(), Some(is_inside));
    }
}
