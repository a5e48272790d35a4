//! A card's sense of time.
//!
//! Work is scheduled in *elapsed ticks*, which start at 0 and never jump. The *counter*, which
//! programs see, is elapsed ticks plus an offset that faults change. Both keep their history,
//! because a batch is evaluated only after it has ended.

/// Reads a host clock, in nanoseconds.
pub fn host_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn now_ns() -> u64 {
    host_ns(libc::CLOCK_BOOTTIME)
}

/// A stretch of time in which ticks come at one rate.
#[derive(Clone, Copy)]
struct Stretch {
    from_ns: u64,
    from_ticks: u64,
    ns_per_tick: f64,
}

pub struct Clock {
    period: f64,
    stretches: Vec<Stretch>,
    /// From which elapsed tick on the counter has which offset.
    offsets: Vec<(u64, u64)>,
}

impl Clock {
    pub fn new(now_ns: u64, period: f32, start_ticks: u64) -> Self {
        let period = f64::from(period);
        Self {
            period,
            stretches: vec![Stretch {
                from_ns: now_ns,
                from_ticks: 0,
                ns_per_tick: period,
            }],
            offsets: vec![(0, start_ticks)],
        }
    }

    pub fn elapsed_at(&self, ns: u64) -> u64 {
        let stretch = self.stretches.iter().rfind(|stretch| stretch.from_ns <= ns);
        stretch.map_or(0, |stretch| {
            stretch.from_ticks + ((ns - stretch.from_ns) as f64 / stretch.ns_per_tick) as u64
        })
    }

    /// When tick `elapsed` comes. The tick on which a pause fell comes as the pause ends.
    pub fn ns_at(&self, elapsed: u64) -> u64 {
        let stretch = self.stretches.iter().rfind(|it| it.from_ticks <= elapsed);
        let stretch = stretch.expect("the first stretch starts at tick 0");
        let ns = (elapsed - stretch.from_ticks) as f64 * stretch.ns_per_tick;
        stretch.from_ns.saturating_add(ns.ceil() as u64)
    }

    pub fn counter_at(&self, elapsed: u64) -> u64 {
        let offset = self.offsets.iter().rfind(|(from, _)| *from <= elapsed);
        elapsed.wrapping_add(offset.expect("the first offset starts at tick 0").1)
    }

    /// Converts a duration at the nominal rate.
    pub fn ticks_in(&self, ns: i64) -> i64 {
        (ns as f64 / self.period).round() as i64
    }

    /// Makes the counter read `value` at tick `elapsed`, and count on from there.
    pub fn set_counter(&mut self, elapsed: u64, value: u64) {
        self.offsets.push((elapsed, value.wrapping_sub(elapsed)));
    }

    pub fn set_drift(&mut self, now_ns: u64, ppm: f64) {
        let stretch = Stretch {
            ns_per_tick: self.period / (1.0 + ppm / 1e6),
            ..self.continuation(now_ns)
        };
        self.stretches.push(stretch);
    }

    pub fn pause(&mut self, now_ns: u64, ns: u64) {
        let running = self.continuation(now_ns);
        self.stretches.push(Stretch {
            ns_per_tick: f64::INFINITY,
            ..running
        });
        self.stretches.push(Stretch {
            from_ns: running.from_ns.saturating_add(ns),
            ..running
        });
    }

    /// A stretch that carries on unchanged from now, or from the end of a pause under way.
    fn continuation(&self, now_ns: u64) -> Stretch {
        let last = self.stretches[self.stretches.len() - 1];
        let from_ns = now_ns.max(last.from_ns);
        Stretch {
            from_ns,
            from_ticks: self.elapsed_at(from_ns),
            ..last
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Clock;

    #[test]
    fn drift_changes_the_rate_without_a_jump() {
        let mut clock = Clock::new(0, 10.0, 0);
        clock.set_drift(1_000_000, 500.0);
        assert_eq!(clock.elapsed_at(1_000_000), 100_000);
        assert_eq!(clock.elapsed_at(11_000_005), 1_100_500);
        assert_eq!(clock.ns_at(50_000), 500_000);
    }

    #[test]
    fn a_pause_delays_later_ticks() {
        let mut clock = Clock::new(0, 10.0, 0);
        clock.pause(1_000, 500);
        assert_eq!(clock.elapsed_at(1_400), 100);
        assert_eq!([clock.ns_at(99), clock.ns_at(101)], [990, 1_510]);
    }

    #[test]
    fn setting_the_counter_leaves_its_past_alone() {
        let mut clock = Clock::new(0, 10.0, 1 << 60);
        clock.set_counter(100, 0);
        assert_eq!(clock.counter_at(99), (1 << 60) + 99);
        assert_eq!(clock.counter_at(105), 5);
    }
}
