//! How a size grows with the number, going by the last few runs.

/// A parabola through the last three points, or the line through the last two if they do not bend upwards.
#[derive(Debug, Clone, Copy)]
pub struct Growth {
    /// The last two numbers.
    numbers: [f64; 2],
    last_size: f64,
    slope: f64,
    bend: f64,
}

impl Growth {
    /// The points are numbers, in rising order, with their sizes. It takes two.
    pub fn through(points: &[(u64, u64)]) -> Option<Self> {
        let mut latest = points.iter().rev().map(|&(number, size)| (number as f64, size as f64));
        let (last, middle) = latest.next().zip(latest.next())?;
        let slope_between = |one: (f64, f64), other: (f64, f64)| (other.1 - one.1) / (other.0 - one.0);
        let slope = slope_between(middle, last);
        // What was flat at first has met a corner, as where activations overtake the optimizer's step.
        let first = latest.next().filter(|&first| {
            let earlier = slope_between(first, middle);
            earlier > 0.0 && slope > earlier
        });
        let bend = first.map_or(0.0, |first| (slope - slope_between(first, middle)) / (last.0 - first.0));
        Some(Self { numbers: [middle.0, last.0], last_size: last.1, slope, bend })
    }

    pub fn at(&self, number: u64) -> u64 {
        let [from_middle, from_last] = self.numbers.map(|known| number as f64 - known);
        (self.last_size + from_last * (self.slope + self.bend * from_middle)).round() as u64
    }
}

/// The last number from `low`, which holds, to `high`, for which `holds` is true, if it changes once.
pub fn last_where(mut low: u64, mut high: u64, mut holds: impl FnMut(u64) -> bool) -> u64 {
    while low < high {
        let middle = high - (high - low) / 2;
        if holds(middle) { low = middle } else { high = middle - 1 }
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_and_parabolas_are_followed_exactly() {
        for size in [|n| 700 + 3 * n, |n| 700 + 3 * n + 5 * n * n, |_| 700] as [fn(u64) -> u64; 3] {
            let growth = Growth::through(&[8, 128, 500].map(|number| (number, size(number)))).unwrap();
            assert_eq!(growth.at(123_456), size(123_456));
        }
    }
}
