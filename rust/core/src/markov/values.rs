//! Running the horizon backwards through the count model.

use super::{Counts, ENDED, Shape, UNKNOWN};
use crate::Result;
use crate::workers::Workers;

/// The values have settled once a step changes none by this share of the largest.
const SETTLED: f64 = 1e-7;

/// Q(pair) with 1, 2, … steps to go, a line for each, up to the horizon or until it settles:
///
/// Qₖ(s, a) = r(s, a) + γ Σ P(s′ | s, a) · Vₖ₋₁(s′), where Vₖ(s) = Σ share(a) · Qₖ(s, a).
pub fn action_values(workers: &Workers, shape: &Shape, counts: Counts<1>) -> Result<Vec<f64>> {
    let pooled = shape.pooled();
    let (mut pairs, mut of_state, mut is_empty) = (Vec::new(), Vec::new(), Vec::new());
    for state in 0..pooled {
        is_empty.push(shape.read(counts, state, &mut of_state).0[0] == 0.0);
        pairs.append(&mut of_state);
    }
    let rows: f64 = counts.moves.as_flattened().iter().sum();
    // Past the pooled state lies one whose value stays 0, which spares a branch for each move.
    let nowhere = |next| if matches!(next, ENDED | UNKNOWN) { pooled + 1 } else { next as usize };
    let destinations: Vec<_> = shape.next.iter().copied().map(nowhere).collect();
    let mut later = vec![0.0; pooled + 2];
    let mut table = Vec::new();
    for _ in 0..shape.horizon {
        workers.proceed()?;
        let start = table.len();
        table.extend(pairs.iter().map(|pair| {
            let moves = counts.moves[pair.moves.clone()].iter().zip(&destinations[pair.moves.clone()]);
            let sum: f64 = moves.map(|([count], &to)| count * later[to]).sum();
            let [followed] = pair.followed.0;
            pair.reward.0[0] + shape.discount * if followed > 0.0 { sum / followed } else { later[pooled] }
        }));
        let q = &table[start..];
        let of_all = pairs.iter().zip(q).map(|(pair, q)| pair.rows.0[0] * q).sum::<f64>() / rows;
        let (mut change, mut largest) = (0.0_f64, 0.0_f64);
        for (state, before) in later[..=pooled].iter_mut().enumerate() {
            let value = match is_empty.get(state) {
                Some(false) => shape.pairs_of(state).map(|at| pairs[at].share.0[0] * q[at]).sum(),
                _ => of_all,
            };
            change = change.max((value - *before).abs());
            largest = largest.max(value.abs());
            *before = value;
        }
        if change <= SETTLED * largest {
            break;
        }
    }
    Ok(table)
}
