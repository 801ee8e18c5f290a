//! Graphs with hubs, long paths and many components.

use std::collections::BTreeSet;

use fastrand::Rng;
use mathblocks::{Edge, Value};
use mathblocks_tests::scalar;

use super::{apply, assert_close, number, reals};

/// A path, a star or a random tree, by `style`, then `extra` random edges. The weights are small integers.
fn edges(rng: &mut Rng, n: u32, extra: usize, style: u32) -> Vec<Edge> {
    let mut ends = Vec::from_iter((1..n).map(|v| (v, [v - 1, 0, rng.u32(..v)][style as usize % 3])));
    ends.extend((0..extra).map(|_| (rng.u32(..n), rng.u32(..n))));
    rng.shuffle(&mut ends);
    ends.into_iter().map(|(from, to)| Edge { from, to, weight: rng.u8(..6).into() }).collect()
}

fn graph(n: u32, edges: &[Edge]) -> Value {
    Value::graph(n as usize, edges.to_vec()).unwrap()
}

#[test]
fn forests_are_those_of_kruskal() {
    let mut rng = Rng::with_seed(1);
    for style in 0..18 {
        let n = rng.u32(1..1500);
        let mut edges = edges(&mut rng, n, [0, 2000][style as usize % 2], style);
        edges.retain(|_| style < 6 || rng.u8(..4) > 0);
        let operands = [graph(n, &edges)];
        edges.sort_by_key(|edge| (edge.weight as u8, edge.from, edge.to));
        let mut labels = Vec::from_iter(0..n);
        edges.retain(|edge| {
            let kept = labels[edge.from as usize];
            let lost = labels[edge.to as usize];
            labels.iter_mut().filter(|label| **label == lost).for_each(|label| *label = kept);
            kept != lost
        });
        assert_eq!(apply("graph.minimum-spanning-forest", &operands).as_edges().unwrap(), edges);
        assert_eq!(number("graph.connected-component-count", &operands), f64::from(n) - edges.len() as f64);
    }
}

#[test]
fn shortest_paths_are_the_fixed_point_of_relaxation() {
    let mut rng = Rng::with_seed(2);
    for style in 0..12 {
        let mut edges = edges(&mut rng, 800, [5, 2000][style as usize % 2], style);
        edges.iter_mut().for_each(|edge| edge.weight *= rng.f64());
        let mut distances = vec![f64::INFINITY; 800];
        let mut changed = true;
        distances[7] = 0.0;
        while std::mem::take(&mut changed) {
            for (u, v, weight) in
                edges.iter().flat_map(|e| [(e.from, e.to, e.weight), (e.to, e.from, e.weight)])
            {
                if distances[u as usize] + weight < distances[v as usize] {
                    (distances[v as usize], changed) = (distances[u as usize] + weight, true);
                }
            }
        }
        assert_eq!(reals("graph.undirected-shortest-paths", &[graph(800, &edges), scalar(7.0)]), distances);
    }
}

#[test]
fn triangles_are_counted_once() {
    let mut rng = Rng::with_seed(3);
    for style in 0..9 {
        let edges = edges(&mut rng, 60, 40 << style, style);
        let pairs = BTreeSet::from_iter(edges.iter().map(|e| (e.from.min(e.to), e.from.max(e.to))));
        let above = |&(u, v): &(u32, u32)| {
            (v + 1..60).filter(|&w| u < v && pairs.contains(&(u, w)) && pairs.contains(&(v, w))).count()
        };
        assert_eq!(
            number("graph.triangle-count", &[graph(60, &edges)]),
            pairs.iter().map(above).sum::<usize>() as f64
        );
    }
}

#[test]
fn a_potential_is_recovered_from_its_gradient_and_a_circulation() {
    let mut rng = Rng::with_seed(4);
    for style in 0..9 {
        let mut edges = edges(&mut rng, 1500, [0, 3, 4000][style as usize / 3], style);
        let phi = Vec::from_iter((0..1500).map(|v| if v == 0 { 0.0 } else { rng.i32(-999..999).into() }));
        let rise = |from: u32, to: u32| phi[to as usize] - phi[from as usize];
        edges.iter_mut().for_each(|edge| edge.weight = rise(edge.from, edge.to));
        edges.extend([(5, 9), (9, 700), (700, 5)].map(|(from, to)| Edge {
            from,
            to,
            weight: rise(from, to) + 50.0,
        }));
        assert_close(&reals("graph.hodge-potential", &[graph(1500, &edges)]), &phi, 1e-13);
    }
}

#[test]
fn ranks_and_degrees_match_plain_loops() {
    let mut rng = Rng::with_seed(5);
    for style in 0..3 {
        let edges = edges(&mut rng, 900, 500, style);
        let mut leaving = vec![0.0; 900];
        let mut degrees = vec![0.0; 900];
        for edge in &edges {
            leaving[edge.from as usize] += edge.weight;
            [edge.from, edge.to].iter().for_each(|&end| degrees[end as usize] += edge.weight);
        }
        assert_eq!(reals("graph.weighted-degree", &[graph(900, &edges)]), degrees);
        let mut ranks = vec![1.0 / 900.0; 900];
        for _ in 0..7 {
            let stranded: f64 = (0..900).filter(|&v| leaving[v] == 0.0).map(|v| ranks[v]).sum();
            let mut next = vec![(0.25 + 0.75 * stranded) / 900.0; 900];
            for edge in edges.iter().filter(|edge| edge.weight > 0.0) {
                next[edge.to as usize] +=
                    0.75 * ranks[edge.from as usize] * edge.weight / leaving[edge.from as usize];
            }
            ranks = next;
        }
        assert_close(
            &reals("graph.page-rank", &[graph(900, &edges), scalar(0.75), scalar(7.0)]),
            &ranks,
            1e-13,
        );
    }
}
