//! Spanning forests by Borůvka's method.
//!
//! In each round every tree takes the first edge that leaves it, and the trees that these edges
//! join are merged. The trees that can still grow at least halve, so there are at most log n rounds.
//! Positions are unique, so the forest is the one that Kruskal's loop over the same list would keep.

use super::order::key;
use super::sorting::sort_keys;
use crate::Edge;
use crate::declare::plan::Size;
use crate::memory::{In, Out, Scratch, Source, element, from_fn, indices, words};
use crate::outcome::Outcome;
use crate::team::{Lane, Tally, Team, sort_scratch};

const NO_EDGE: u64 = u64::MAX;
/// The links towards its root that a vertex follows between two barriers.
const HOPS: usize = 8;

element! {
    /// An edge's place in the order of a minimum spanning forest.
    struct Rank {
        weight: u64,
        ends: u64,
        position: u64,
    }
}

/// The scratch of [`component_count`] for `n` vertices.
#[inline(always)]
pub fn component_scratch(n: Size) -> Size {
    2 * words::<u64>(n) + 2 * words::<u32>(n)
}

/// The number of connected components among `n` vertices.
pub fn component_count(team: &impl Team, n: usize, edges: In<Edge>, mut scratch: Scratch) -> Outcome<usize> {
    Ok(n - grow(team, &mut scratch.take(n)?, edges, scratch)?)
}

/// The scratch of [`minimum_forest`] for `n` vertices and `m` edges.
#[inline(always)]
pub fn minimum_forest_scratch(n: Size, m: Size) -> Size {
    let ranking = words::<Rank>(m) + sort_scratch::<Rank>(m);
    words::<Edge>(m) + ranking.max(component_scratch(n) + sort_scratch::<u64>(n))
}

/// Ranks the edges by weight, `from`, `to` and position, and writes those that join what no earlier
/// ones do, by rank. Returns that start of `out`, which has room for `n - 1` edges or for all.
pub fn minimum_forest<'a>(
    team: &impl Team,
    out: Out<'a, Edge>,
    n: usize,
    edges: In<Edge>,
    mut scratch: Scratch,
) -> Outcome<Out<'a, Edge>> {
    let mut ranked = scratch.take(edges.len())?;
    sort_by_rank(team, &mut ranked, edges, scratch.lend())?;
    let ranked = ranked.view();
    let mut kept = scratch.take(n)?;
    let mut out = out.take(grow(team, &mut kept, ranked, scratch.lend())?);
    sort_keys(team, &mut kept, scratch)?;
    let kept = kept.view();
    team.fill(&mut out, 2, move |lane, k| ranked.at(lane, kept.at(lane, k) as usize));
    Ok(out)
}

fn sort_by_rank(team: &impl Team, out: &mut Out<Edge>, edges: In<Edge>, mut scratch: Scratch) -> Outcome<()> {
    let mut ranks = scratch.take(edges.len())?;
    team.map(&mut ranks, (edges, indices(edges.len())), |(edge, position)| Rank {
        // Adding +0 makes the two zeros one weight.
        weight: key(edge.weight + 0.0),
        ends: u64::from(edge.from) << 32 | u64::from(edge.to),
        position: position as u64,
    });
    let less = |_: &Lane, a: Rank, b: Rank| (a.weight, a.ends, a.position) < (b.weight, b.ends, b.position);
    team.sort(&mut ranks, less, scratch)?;
    let ranks = ranks.view();
    team.fill(out, 2, move |lane, k| edges.at(lane, ranks.at(lane, k).position as usize));
    Ok(())
}

/// Sets `kept[v]` to the position of the edge by which the tree rooted at v joined another, or to
/// [`NO_EDGE`] if v is still a root at the end. Returns the number of edges kept.
#[inline(never)]
fn grow(team: &impl Team, kept: &mut Out<u64>, edges: In<Edge>, mut scratch: Scratch) -> Outcome<usize> {
    let n = kept.len();
    let mut exits = scratch.take::<u64>(n)?;
    let mut roots = scratch.take::<u32>(n)?;
    let mut links = scratch.take::<u32>(n)?;
    team.each((kept.chunks(1), roots.chunks(1)), 2, |lane, v, (mut kept, mut root)| {
        kept.set(lane, 0, NO_EDGE);
        root.set(lane, 0, v as u32);
    });
    let mut count = 0;
    while count + 1 < n {
        let trees = roots.view();
        let trees_of = move |lane: &Lane, position| {
            let edge = edges.at(lane, position);
            (trees.at(lane, edge.from as usize), trees.at(lane, edge.to as usize))
        };
        team.clear(&mut exits, NO_EDGE);
        let offers = from_fn(2 * edges.len(), move |lane, end| {
            let (from, to) = trees_of(lane, end / 2);
            (from != to).then_some((if end % 2 == 0 { from } else { to } as usize, end as u64 / 2))
        });
        team.tally(&mut exits, Tally::Min, offers);

        let exits = exits.view();
        team.each((kept.chunks(1), links.chunks(1)), 8, move |lane, v, (mut kept, mut link)| {
            let (exit, mut parent) = (exits.at(lane, v), trees.at(lane, v));
            if exit != NO_EDGE {
                let (from, to) = trees_of(lane, exit as usize);
                let other = if from == parent { to } else { from };
                // Of two trees that take the same edge, the lower stays a root.
                if other < parent || exits.at(lane, other as usize) != exit {
                    parent = other;
                    kept.set(lane, 0, exit);
                }
            }
            link.set(lane, 0, parent);
        });
        let grown = team.fold(kept.view(), 0, |sum, edge| sum + usize::from(edge != NO_EDGE), |a, b| a + b);
        if grown == count {
            break;
        }
        count = grown;
        find_roots(team, &mut roots, &mut links);
    }
    Ok(count)
}

/// Writes each vertex's root, given links to parents, which it spoils. Each pass divides the depth by [`HOPS`].
fn find_roots<'a>(team: &impl Team, roots: &mut Out<'a, u32>, links: &mut Out<'a, u32>) {
    loop {
        let parents = links.view();
        team.fill(roots, HOPS, move |lane, v| (0..HOPS).fold(v as u32, |v, _| parents.at(lane, v as usize)));
        let found = roots.view();
        let is_root = from_fn(found.len(), move |lane, v| {
            let ancestor = found.at(lane, v);
            parents.at(lane, ancestor as usize) == ancestor
        });
        if team.all(is_root, |is_root| is_root) {
            return;
        }
        core::mem::swap(roots, links);
    }
}
