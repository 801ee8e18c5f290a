//! Assignments of rows to columns, and what a plan costs.
//!
//! The cheapest assignment grows by one shortest augmenting path for each row (Jonker and Volgenant,
//! 1987). That only adds and subtracts costs, so it is exact when they are modest multiples of one
//! power of two. Under the final prices, the cheapest assignments are just those that use tight
//! pairs, and ties are settled by turning cycles of such pairs.

use crate::algorithms::exact_sum;
use crate::algorithms::moments::largest_magnitude;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::memory::{Mat, element};
use crate::team::Task;

operations! {
    /// The sum, rounded once, of the element of each row in the given column. A column's fraction is
    /// dropped, and columns may repeat.
    #[operation("transport.assignment-cost@1", family = 9, opcode = 0, Stable, "O(n)")]
    #[invalid("a column is outside the matrix")]
    #[cases(
        "[[1, 2], [4, 8]], [1, 0] => 6",
        "[[1, 2], [4, 8]], [-0.9, 0.9] => 5",
        "[[1, 2], [4, 8]], [0, 2] => invalid",
    )]
    #[samples(columns = Index)]
    fn assignment_cost(cost: Matrix[n, n](U), columns: Vector[n]) -> Scalar(U) {
        |team, _, _| {
            require(team.all(columns, move |column| -1.0 < column && column < n as f64))?;
            exact_sum::sum(team, from_fn(n, move |lane, i| cost.at(lane, i * n + columns.at(lane, i) as usize)))
        }
    }

    /// The sum, rounded once, of the products of corresponding elements. Any matrix serves as a coupling.
    #[operation("transport.coupling-cost@1", family = 9, opcode = 1, Stable, "O(n m)")]
    #[cases(
        "[[0.5, 0], [0.25, 0.25]], [[2, 9], [4, -8]] => 0",
        "[[2, -1]], [[1e308, 1e308]] => 1e308",
        "[[2]], [[1e308]] => invalid",
    )]
    fn coupling_cost(coupling: Matrix[n, m], cost: Matrix[n, m](U)) -> Scalar(U) {
        |team, _, _| exact_sum::dot(team, (coupling, cost))
    }

    /// The column of each row in the permutation of least total cost. Among equals, the last row takes
    /// the highest column that it can, then the row before it, and so on. That is exact if the costs
    /// are multiples of a power of two h, with n max|cost| < 2^48 h; otherwise rounding may decide.
    #[operation("transport.minimum-assignment@1", family = 9, opcode = 3, Exact, "O(n^3)")]
    #[sequential("the steps of each search, which one block takes across the columns")]
    #[cases(
        "[[4, 1, 3], [2, 0, 5], [3, 2, 2]] => [1, 0, 2]",
        "[[7, 7, 7], [7, 7, 7], [7, 7, 7]] => [0, 1, 2]",
        "[[0, 0, 0], [0, 0, 0], [0, 0, 1]] => [0, 2, 1]",
        "[[1e308, -1e308], [-1e308, 1e308]] => [1, 0]",
    )]
    #[largest(20)]
    fn minimum_assignment(cost: Matrix[n, n](U)) -> Vector[n] {
        scratch words::<Column>(n);
        |team, mut out, mut scratch| {
            let factor =
                if largest_magnitude(team, cost) > power_of_two(960) { power_of_two(-64) } else { 1.0 };
            let costs = Costs { matrix: cost.matrix(n, n), factor };
            let mut columns = scratch.take(n)?;
            // The steps are short and many, and a block's barrier is far cheaper than the grid's.
            team.segments(columns.chunks(n), n * n, move |team, _, mut columns| {
                assign(team, &mut columns, costs)
            });
            let owners = (columns.view(), indices(n));
            team.scatter(&mut out, owners.map(|(column, j)| Some((column.owner as usize, j as f64))));
            out.finite()
        }
    }
}

const NONE: u32 = u32::MAX;

/// Where a search stands with a column.
const UNSEEN: u64 = 0;
const REACHED: u64 = 1;
const SCANNED: u64 = 2;

element! {
    struct Column {
        price: f64,
        /// While paths are sought, its distance. Afterwards, its owner's cost less its price.
        level: f64,
        /// The row that has it.
        owner: u32,
        /// The column from which the search came to it.
        via: u32,
        /// Wide enough to leave no padding, which a wide load would read before anything wrote it.
        state: u64,
    }
}

/// The costs, on a scale where their sums cannot overflow.
#[derive(Clone, Copy)]
struct Costs<'a> {
    matrix: Mat<'a>,
    factor: f64,
}

impl Costs<'_> {
    /// What `row` pays for column `j` beyond its `price`.
    #[inline(always)]
    fn net(self, lane: &Lane, row: u32, j: usize, price: f64) -> f64 {
        self.matrix.at(lane, row as usize, j) * self.factor - price
    }

    /// Whether the owner of `own` would do as well with column `j`.
    #[inline(always)]
    fn is_tight(self, lane: &Lane, own: Column, j: usize, price: f64) -> bool {
        self.net(lane, own.owner, j, price) <= own.level
    }
}

fn assign(team: &impl Team, columns: &mut Out<Column>, costs: Costs) {
    let n = columns.len() as u32;
    team.clear(columns, Column { price: 0.0, level: 0.0, owner: NONE, via: NONE, state: UNSEEN });
    for row in 0..n {
        augment(team, columns, costs, row);
    }
    team.update(columns, 2, move |lane, j, column| Column {
        level: costs.net(lane, column.owner, j, column.price),
        ..column
    });
    for row in (1..n).rev() {
        take_highest(team, columns, costs, row);
    }
}

/// Gives `new_row` a column, along the shortest path that ends at a free one.
fn augment(team: &impl Team, columns: &mut Out<Column>, costs: Costs, new_row: u32) {
    let mut via = NONE;
    let mut row = new_row;
    let mut scanned = team.read(columns.view(), 0);
    // Each pass scans a column that had an owner, so the last finds a free one.
    while row != NONE {
        team.update(columns, 4, move |lane, j, column| {
            let net = costs.net(lane, row, j, column.price);
            if via == NONE {
                return Column { level: net, via, state: REACHED, ..column };
            }
            let level = scanned.level + (net - costs.net(lane, row, via as usize, scanned.price));
            match column.state {
                _ if j == via as usize => Column { state: SCANNED, ..column },
                REACHED if level < column.level => Column { level, via, ..column },
                _ => column,
            }
        });
        // Of equally near columns a free one comes first, which ends the search.
        let rank = |(column, j): (Column, usize)| match column.state {
            SCANNED => (f64::INFINITY, u64::MAX),
            _ => (column.level, u64::from(column.owner != NONE) << 32 | j as u64),
        };
        let nearer = |a: (f64, u64), b: (f64, u64)| if b.0 < a.0 || b.0 == a.0 && b.1 < a.1 { b } else { a };
        let ranks = (columns.view(), indices(columns.len())).map(rank);
        via = team.fold(ranks, (f64::INFINITY, u64::MAX), nearer, nearer).1 as u32;
        scanned = team.read(columns.view(), via as usize);
        row = scanned.owner;
    }
    team.update(columns, 2, move |_, _, column| match column.state {
        SCANNED => Column { price: column.price - (scanned.level - column.level), ..column },
        _ => column,
    });
    team.single(|lane| {
        while via != NONE {
            let column = columns.at(lane, via as usize);
            let owner =
                if column.via == NONE { new_row } else { columns.at(lane, column.via as usize).owner };
            columns.set(lane, via as usize, Column { owner, ..column });
            via = column.via;
        }
    });
}

/// Moves `row` to the highest column that it can have at no cost, if only earlier rows make way.
fn take_highest(team: &impl Team, columns: &mut Out<Column>, costs: Costs, row: u32) {
    let home = highest(team, columns.view(), move |_, _, column| column.owner == row);
    let own = team.read(columns.view(), home);
    let is_wanted = move |lane: &Lane, j, column: Column| {
        column.owner < row && costs.is_tight(lane, own, j, column.price)
    };
    let favourite =
        highest(team, columns.view(), move |lane, j, column| j == home || is_wanted(lane, j, column));
    if favourite == home {
        return;
    }
    // A column is reached when its owner can move on, by a chain of such moves, to the vacated home.
    let mut vacated = home;
    let mut price = own.price;
    let mut is_first = true;
    loop {
        team.update(columns, 4, move |lane, j, column| {
            let state = if is_first { UNSEEN } else { column.state };
            if j == vacated {
                Column { state: SCANNED, ..column }
            } else if state == UNSEEN && column.owner < row && costs.is_tight(lane, column, vacated, price) {
                Column { state: REACHED, via: vacated as u32, ..column }
            } else {
                Column { state, ..column }
            }
        });
        vacated = highest(team, columns.view(), |_, _, column| column.state == REACHED);
        if vacated == usize::MAX || team.read(columns.view(), favourite).state != UNSEEN {
            break;
        }
        (price, is_first) = (team.read(columns.view(), vacated).price, false);
    }
    let mut j = highest(team, columns.view(), move |lane, j, column| {
        j == home || column.state != UNSEEN && is_wanted(lane, j, column)
    });
    team.single(|lane| {
        let mut mover = own;
        loop {
            let column = columns.at(lane, j);
            columns.set(lane, j, Column { owner: mover.owner, level: mover.level, ..column });
            if j == home {
                break;
            }
            (mover, j) = (column, column.via as usize);
        }
    });
}

/// The highest column that passes `test`, or `usize::MAX`.
#[inline(always)]
fn highest(
    team: &impl Team,
    columns: In<Column>,
    test: impl Fn(&Lane, usize, Column) -> bool + Task,
) -> usize {
    let ends =
        from_fn(columns.len(), move |lane, j| if test(lane, j, columns.at(lane, j)) { j + 1 } else { 0 });
    team.fold(ends, 0, usize::max, usize::max).wrapping_sub(1)
}
