//! Misuse of a team and its memory that must not compile. Each case follows a twin that does compile and
//! differs only in the misuse, so that it cannot fail for another reason.

/// Bounds cannot come from a closure, which could give the check and the cut different answers.
///
/// ```
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut out: Out, ends: In<usize>) {
///     let pieces = out.between(team, Ends(ends));
///     team.each(pieces, 1, |lane, _, mut piece| piece.set(lane, 0, 1.0));
/// }
/// ```
///
/// ```compile_fail,E0277
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut out: Out, ends: In<usize>) {
///     let pieces = out.between(team, from_fn(9, move |lane, k| ends.at(lane, k)));
///     team.each(pieces, 1, |lane, _, mut piece| piece.set(lane, 0, 1.0));
/// }
/// ```
struct BoundsAreNoClosure;

/// Safe code cannot add a kind of bounds.
///
/// ```
/// # use mathblocks_ops::runtime::bodies::*;
/// #[derive(Clone, Copy)]
/// struct Halves;
///
/// unsafe impl Bounds for Halves {
///     fn count(self) -> usize { 2 }
///     fn at(self, _: &Lane, index: usize) -> usize { 4 * index }
/// }
/// ```
///
/// ```compile_fail,E0200
/// # use mathblocks_ops::runtime::bodies::*;
/// #[derive(Clone, Copy)]
/// struct Halves;
///
/// impl Bounds for Halves {
///     fn count(self) -> usize { 2 }
///     fn at(self, _: &Lane, index: usize) -> usize { 4 * index }
/// }
/// ```
struct BoundsAreAPromise;

/// Bounds cannot be overwritten between the check and the cut.
///
/// ```
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut out: Out, mut ends: Out<usize>) {
///     let pieces = out.between(team, Ends(ends.view()));
///     team.each(pieces, 1, |_, _, _| {});
///     team.clear(&mut ends, 0);
/// }
/// ```
///
/// ```compile_fail,E0502
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut out: Out, mut ends: Out<usize>) {
///     let pieces = out.between(team, Ends(ends.view()));
///     team.clear(&mut ends, 0);
///     team.each(pieces, 1, |_, _, _| {});
/// }
/// ```
struct BoundsStayBorrowed;

/// A thread cannot write outside its own piece.
///
/// ```
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut out: Out) {
///     team.each(out.chunks(1), 1, |lane, _, mut piece| piece.set(lane, 0, 1.0));
/// }
/// ```
///
/// ```compile_fail,E0596
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut out: Out) {
///     team.visit(8, 1, move |lane, _| out.set(lane, 0, 1.0));
/// }
/// ```
struct NoSharedWrite;

/// A primitive cannot read the array that it writes.
///
/// ```
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut out: Out, other: Out) {
///     let from = other.view();
///     team.fill(&mut out, 1, move |lane, i| from.at(lane, i + 1));
/// }
/// ```
///
/// ```compile_fail,E0502
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut out: Out, other: Out) {
///     let from = out.view();
///     team.fill(&mut out, 1, move |lane, i| from.at(lane, i + 1));
/// }
/// ```
struct NoReadOfTheTarget;

/// Primitives do not nest, which on a GPU would leave some threads waiting at a barrier.
///
/// ```
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut out: Out, x: In) {
///     team.fill(&mut out, 1, move |lane, i| lane.read(x, i));
/// }
/// ```
///
/// ```compile_fail,E0277
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut out: Out, x: In) {
///     team.fill(&mut out, 1, move |lane, i| team.read(x, i));
/// }
/// ```
struct NoNestedPrimitive;

/// A lane, which is the right to touch memory, cannot leave its primitive.
///
/// ```
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, x: In) {
///     let mut kept = None;
///     team.single(|lane| kept = Some(x.at(lane, 0)));
/// }
/// ```
///
/// ```compile_fail,E0521
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, x: In) {
///     let mut kept = None;
///     team.single(|lane| kept = Some(lane));
/// }
/// ```
struct NoEscapedLane;

/// An array from borrowed scratch cannot outlive the loan.
///
/// ```
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut scratch: Scratch) {
///     let mut loan = scratch.lend();
///     let Ok(mut first) = loan.take::<f64>(8) else { return };
///     let Ok(mut second) = loan.take::<f64>(8) else { return };
///     team.clear(&mut second, 0.0);
///     team.clear(&mut first, 0.0);
/// }
/// ```
///
/// ```compile_fail,E0499
/// # use mathblocks_ops::runtime::bodies::*;
/// fn body(team: &impl Team, mut scratch: Scratch) {
///     let mut loan = scratch.lend();
///     let Ok(mut first) = loan.take::<f64>(8) else { return };
///     let Ok(mut second) = scratch.take::<f64>(8) else { return };
///     team.clear(&mut second, 0.0);
///     team.clear(&mut first, 0.0);
/// }
/// ```
struct NoOverlappingScratch;
