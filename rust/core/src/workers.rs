//! Parallel maps that keep their order and can be interrupted.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use rayon::prelude::*;

use crate::{Error, Result};

/// Work below this many nanoseconds costs less than waking the pool.
const SMALL_JOB_NS: usize = 400_000;
const POLL: Duration = Duration::from_millis(50);

pub struct Workers<'a> {
    pool: Option<&'a rayon::ThreadPool>,
    interrupted: &'a (dyn Fn() -> bool + Sync),
    stop: AtomicBool,
}

impl<'a> Workers<'a> {
    /// `interrupted` is polled on the calling thread while the pool works.
    pub fn new(pool: &'a rayon::ThreadPool, interrupted: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { pool: Some(pool), interrupted, stop: AtomicBool::new(false) }
    }

    pub fn serial() -> Self {
        Self { pool: None, interrupted: &|| false, stop: AtomicBool::new(false) }
    }

    pub fn threads(&self) -> usize {
        self.pool.map_or(1, rayon::ThreadPool::current_num_threads)
    }

    /// For long items to call now and then.
    pub fn proceed(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// For long loops on the calling thread to call now and then.
    pub fn poll(&self) -> Result<()> {
        if self.proceed().is_ok() && (self.interrupted)() {
            self.stop.store(true, Ordering::Relaxed);
        }
        self.proceed()
    }

    /// Applies `work` to each item. `cost_ns` is a rough guess of the whole job's time.
    pub fn map<I: Send, T: Send>(
        &self,
        cost_ns: usize,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let Some(pool) = self.pool.filter(|_| cost_ns >= SMALL_JOB_NS) else {
            return items.into_iter().map(work).collect();
        };
        let items: Vec<I> = items.into_iter().collect();
        let all = || {
            items
                .into_par_iter()
                .with_max_len(1)
                .map(|item| self.proceed().and_then(|()| work(item)))
                .collect()
        };
        if pool.current_thread_index().is_some() {
            return all();
        }
        let (sender, receiver) = mpsc::channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(all())));
            loop {
                let outcome = receiver.recv_timeout(POLL);
                let allowed = self.poll();
                match outcome {
                    Ok(result) => return allowed.and(result),
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Err(Error::Interrupted),
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                }
            }
        })
    }
}

/// Cuts `slice` into consecutive pieces of the given lengths.
pub fn split<T>(mut slice: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().map(|length| slice.split_off_mut(..length).expect("lengths fit the slice")).collect()
}
