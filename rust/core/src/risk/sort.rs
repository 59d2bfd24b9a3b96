//! A parallel sample sort of returns, each carrying one number along.

use crate::workers::{Workers, split};
use crate::{Result, lanes, vectorised};

const BUCKET_ROWS: usize = 4096;
const MOST_BUCKETS: usize = 1024;
const SAMPLES_PER_BUCKET: usize = 8;

/// Rising edges that cut `sample` into parts of equal count. A value that fills a part gets a bin of its own.
pub fn equal_count_edges(sorted: &[f64], parts: usize) -> Vec<f64> {
    let cuts: Vec<f64> = (0..=parts).map(|part| sorted[part * (sorted.len() - 1) / parts]).collect();
    let mut edges: Vec<f64> =
        cuts.windows(2).flat_map(|pair| [pair[0], pair[1].max(pair[0].next_up())]).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    edges
}

/// How many sorted values fall in each bin `[edgeᵢ₋₁, edgeᵢ)`.
pub fn bin_lengths(sorted: &[f64], edges: &[f64]) -> Vec<usize> {
    let ends = edges.iter().map(|&edge| sorted.partition_point(|&value| value < edge)).chain([sorted.len()]);
    ends.scan(0, |start, end| Some(end - std::mem::replace(start, end))).collect()
}

vectorised! {
/// Counts the edges at or below each value. `edges` is padded with infinity to a power of two.
fn locate(edges: &[f64], values: &[f64], bins: &mut [u32], counts: &mut [usize]) {
    // Eight searches at a time keep the processor busy while each waits for its load.
    for (values, bins) in values.chunks(8).zip(bins.chunks_mut(8)) {
        let values: [f64; 8] = std::array::from_fn(|lane| *values.get(lane).unwrap_or(&0.0));
        let mut places = [0; 8];
        let mut step = edges.len() / 2;
        while step > 0 {
            for (place, value) in places.iter_mut().zip(values) {
                let below = edges[(*place + step - 1) & (edges.len() - 1)] <= value;
                *place = std::hint::select_unpredictable(below, *place + step, *place);
            }
            step /= 2;
        }
        for (bin, place) in bins.iter_mut().zip(places) {
            *bin = place as u32;
            counts[place] += 1;
        }
    }
}
}

fn padded(edges: &[f64]) -> Vec<f64> {
    edges
        .iter()
        .copied()
        .chain(std::iter::repeat(f64::INFINITY))
        .take((edges.len() + 1).next_power_of_two())
        .collect()
}

/// Each value's bin `[edgeᵢ₋₁, edgeᵢ)`.
pub fn bins_of(workers: &Workers, edges: &[f64], values: &[f64], bins: &mut [u32]) -> Result<()> {
    let (edges, parts) = (padded(edges), values.chunks(1 << 16).zip(bins.chunks_mut(1 << 16)));
    let sorted = workers.map(4 * values.len(), parts, |(values, bins)| {
        locate(&edges, values, bins, &mut vec![0; edges.len()]);
        Ok(())
    });
    sorted.map(drop)
}

/// Moves the pairs into the bins `[edgeᵢ₋₁, edgeᵢ)`, keeping their order. Returns the bins' lengths.
pub fn partition(
    workers: &Workers,
    edges: &[f64],
    from: [&[f64]; 2],
    into: [&mut [f64]; 2],
) -> Result<Vec<usize>> {
    let (rows, bins) = (from[0].len(), edges.len() + 1);
    let padded = padded(edges);
    let chunk = (rows / 16).clamp(1 << 14, 1 << 22);
    let located = workers.map(rows * 4, from[0].chunks(chunk), |values| {
        let (mut places, mut counts) = (vec![0; values.len()], vec![0; bins]);
        locate(&padded, values, &mut places, &mut counts);
        Ok((places, counts))
    })?;
    let lengths = || (0..bins).flat_map(|bin| located.iter().map(move |(_, counts)| counts[bin]));
    let [values, payloads] = into.map(|column| split(column, lengths()));
    let mut slots: Vec<Vec<_>> = located.iter().map(|_| Vec::with_capacity(bins)).collect();
    for (piece, (values, payloads)) in values.into_iter().zip(payloads).enumerate() {
        slots[piece % located.len()].push(values.iter_mut().zip(payloads));
    }
    let items = slots.into_iter().zip(&located).zip(from[0].chunks(chunk).zip(from[1].chunks(chunk)));
    workers.map(rows * 4, items, |((mut slots, (places, _)), (values, payloads))| {
        for ((&place, &value), &payload) in places.iter().zip(values).zip(payloads) {
            if let Some(slot) = slots[place as usize].next() {
                (*slot.0, *slot.1) = (value, payload);
            }
        }
        Ok(())
    })?;
    Ok((0..bins).map(|bin| located.iter().map(|(_, counts)| counts[bin]).sum()).collect())
}

/// Sorts finite values with their payloads. The order of ties depends on the values alone.
pub fn sort(workers: &Workers, from: [&[f64]; 2], [values, payloads]: [&mut [f64]; 2]) -> Result<()> {
    let rows = from[0].len();
    let buckets = (rows / BUCKET_ROWS).min(MOST_BUCKETS - 2);
    let mut edges = Vec::new();
    if buckets > 1 {
        let pick = |index: usize| from[0][(crate::resample::mix(0, index as u64) % rows as u64) as usize];
        let mut sample: Vec<f64> = (0..buckets * SAMPLES_PER_BUCKET).map(pick).collect();
        sample.sort_unstable_by(f64::total_cmp);
        edges = equal_count_edges(&sample, buckets);
    }
    let lengths = partition(workers, &edges, from, [&mut *values, &mut *payloads])?;
    let mut buckets: Vec<_> =
        split(values, lengths.clone()).into_iter().zip(split(payloads, lengths)).collect();
    workers.map(rows * 10, buckets.chunks_mut(8), |buckets| {
        let mut scratch = Scratch::default();
        buckets.iter_mut().for_each(|(values, payloads)| scratch.sort(values, payloads));
        Ok(())
    })?;
    Ok(())
}

#[derive(Default)]
struct Scratch {
    ends: Vec<u32>,
    slots: Vec<u32>,
    pairs: Vec<(f64, f64)>,
}

impl Scratch {
    /// Within a bucket values are close to uniform, so one counting pass leaves little to do.
    fn sort(&mut self, values: &mut [f64], payloads: &mut [f64]) {
        const CROWDED: u32 = 24;
        if values.is_sorted() {
            return;
        }
        let (low, high) = lanes::extremes(values);
        let last = (4 * values.len()).min(1 << 20) as u32;
        let scale = f64::from(last) / (high - low);
        self.slots.clear();
        self.slots.extend(values.iter().map(|value| (((value - low) * scale) as u32).min(last)));
        self.ends.clear();
        self.ends.resize(last as usize + 1, 0);
        self.slots.iter().for_each(|&slot| self.ends[slot as usize] += 1);
        let (mut start, mut crowded) = (0, Vec::new());
        for end in &mut self.ends {
            let count = std::mem::replace(end, start);
            if count > CROWDED {
                crowded.push(start as usize..(start + count) as usize);
            }
            start += count;
        }
        self.pairs.resize(values.len(), (0.0, 0.0));
        for ((&slot, &value), &payload) in self.slots.iter().zip(&*values).zip(&*payloads) {
            self.pairs[self.ends[slot as usize] as usize] = (value, payload);
            self.ends[slot as usize] += 1;
        }
        crowded.into_iter().for_each(|run| self.pairs[run].sort_unstable_by(|a, b| a.0.total_cmp(&b.0)));
        for (mut place, &(value, payload)) in self.pairs.iter().enumerate() {
            while place > 0 && values[place - 1] > value {
                (values[place], payloads[place]) = (values[place - 1], payloads[place - 1]);
                place -= 1;
            }
            (values[place], payloads[place]) = (value, payload);
        }
    }
}
