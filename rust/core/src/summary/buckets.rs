//! Units dealt at random into buckets, which are then independent units themselves.

use itertools::izip;

use crate::Result;
use crate::record::record;
use crate::scores::{self, Batch, Plan};
use crate::workers::Workers;

/// Units between two looks for an interruption.
const CHUNK_UNITS: usize = 1 << 18;

record! {
/// One term in one bucket: `Σw` and `Σwx`.
pub struct BucketSums {
    pub weight: f64,
    pub total: f64,
}
}

/// Adds to `out`, which goes by segment, bucket and term. The number of buckets is a power of two.
pub fn deal(
    workers: &Workers,
    plan: &Plan,
    batch: &Batch,
    terms: &[usize],
    seed: u64,
    out: &mut [BucketSums],
) -> Result<()> {
    let per_segment = out.len() / batch.layout.segment_count();
    let last_bucket = per_segment / terms.len() - 1;
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut places = Vec::new();
    let units = batch.layout.unit_count();
    for start in (0..units).step_by(CHUNK_UNITS) {
        workers.poll()?;
        scores::each_block(plan, batch, start..units.min(start + CHUNK_UNITS), |block| {
            let buckets = &mut out[block.segment * per_segment..][..per_segment];
            places.clear();
            places.extend((0..block.units()).map(|_| (rng.u64(..) as usize & last_bucket) * terms.len()));
            for (offset, &term) in terms.iter().enumerate() {
                let units = block.term(term);
                let scale = units.exponent.exp2();
                for (place, value, weight) in izip!(&places, units.values, units.weights) {
                    let sums = &mut buckets[place + offset];
                    sums.weight += scale * weight;
                    sums.total += scale * weight * value;
                }
            }
        });
    }
    Ok(())
}
