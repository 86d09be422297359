//! Seeded choices for the generators.

use std::env;
use std::ops::RangeInclusive;

use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

/// A number from the environment, for runs that are longer or other than the default.
pub fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number: {text}")))
}

pub struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.between(1..=100) <= chance
    }

    pub fn between(&mut self, range: RangeInclusive<usize>) -> usize {
        self.0.random_range(range)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.0).expect("something to choose from").clone()
    }

    /// One or more distinct choices, up to `most`.
    pub fn some<T: Clone>(&mut self, choices: &[T], most: usize) -> Vec<T> {
        let count = self.between(1..=most);
        choices.sample(&mut self.0, count).cloned().collect()
    }

    pub fn times<T>(&mut self, range: RangeInclusive<usize>, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.between(range)).map(|_| make(self)).collect()
    }
}
