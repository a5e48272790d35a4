//! How often `diff` is wrong on real runs of the example: on unchanged ones, and on ones whose blur
//! does a tenth more work. The runs alternate, as a CI job's should.

use integration_tests::harness::{Lab, Running, built};
use stagelight_analysis::{Change, Comparison, Filter, Profile, Trace};

const ROUNDS: usize = 60;

fn main() {
    let lab = Lab::default().with_validation(false);
    let record = |work| {
        Running::start(lab.record(&[], &[&built("workload"), "example", "50", work]))
            .finish_cleanly();
        Trace::open(lab.path("trace.pftrace")).unwrap()
    };
    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| ["100", "100", "110"].map(record))
        .collect();
    for runs in [1, 5, 10, 20, 30, 40] {
        let (mut alarms, mut finds) = (0, 0);
        for window in rounds.windows(runs) {
            let [old, same, slower] = [0, 1, 2].map(|side| {
                let mut profile = Profile::default();
                window
                    .iter()
                    .for_each(|round| profile.add_run(&round[side], &Filter::default()));
                profile
            });
            let changes = |new| Comparison::new(&old, new, Comparison::DEFAULT_NOISE).stages;
            alarms += usize::from(
                changes(&same)
                    .iter()
                    .any(|it| it.change != Change::WithinNoise),
            );
            finds += usize::from(
                changes(&slower)
                    .iter()
                    .any(|it| it.stage.name == "blur" && it.change == Change::Slower),
            );
        }
        let trials = ROUNDS + 1 - runs;
        println!(
            "{runs} runs a side: {alarms} false alarms and {finds} finds in {trials} overlapping trials"
        );
    }
}
