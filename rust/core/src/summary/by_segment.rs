//! The same number of records for each segment.

use std::ops::{Index, IndexMut};

use bytemuck::Zeroable;

use crate::{Error, Result};

#[derive(Clone)]
pub struct BySegment<T> {
    records: Vec<T>,
    per_segment: usize,
}

impl<T: Zeroable> BySegment<T> {
    pub fn zeros(segments: usize, per_segment: usize) -> Self {
        Self { records: bytemuck::zeroed_vec(segments * per_segment), per_segment }
    }

    pub fn new(records: Vec<T>, segments: usize, per_segment: usize) -> Result<Self> {
        if records.len() != segments * per_segment {
            return Err(Error::Invalid(format!(
                "expected {per_segment} records in each of {segments} segments"
            )));
        }
        Ok(Self { records, per_segment })
    }

    pub fn records(&self) -> &[T] {
        &self.records
    }
}

impl<T> Index<usize> for BySegment<T> {
    type Output = [T];

    #[inline]
    fn index(&self, segment: usize) -> &[T] {
        &self.records[segment * self.per_segment..][..self.per_segment]
    }
}

impl<T> IndexMut<usize> for BySegment<T> {
    #[inline]
    fn index_mut(&mut self, segment: usize) -> &mut [T] {
        &mut self.records[segment * self.per_segment..][..self.per_segment]
    }
}
