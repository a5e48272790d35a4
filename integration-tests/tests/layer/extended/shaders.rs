//! Real compilers give their statistics with no GPU, and every way to build a pipeline gives it a hash.

use integration_tests::harness::{Driver, Finished, Lab, MesaDriver, Running, built};
use serde_json::Value;

use crate::workload;

#[track_caller]
fn stagelight(lab: &Lab, code: i32, arguments: &str) -> Finished {
    let mut command = lab.command(built("stagelight"));
    command.args(arguments.split(' '));
    Running::start(command).finish_with(code)
}

fn pipelines(lab: &Lab) -> Vec<Value> {
    let listing = stagelight(lab, 0, "shaders trace.pftrace --format json").stdout;
    let mut listing: Value = serde_json::from_str(&listing).unwrap();
    serde_json::from_value(listing["pipelines"].take()).unwrap()
}

#[test]
fn each_compiler_fails_a_shader_that_spills_though_nothing_is_timed() {
    let rules = "[[rule]]\nshader = '*'\nspills.max = 0
[[rule]]\nshader = '*'\nregisters = { min = 1, max = 128 }
[[rule]]\nshader = '*'\ninstructions = { min = 1, max = 500 }";
    for driver in MesaDriver::ALL {
        let lab = Lab::on(Driver::Mesa(driver));
        std::fs::write(lab.path("rules"), rules).unwrap();
        let flags = ["--shader-stats", "--dump-shaders=code"];
        lab.recorded(&flags, &[&workload(), "materials", "lean"]);
        stagelight(&lab, 0, "check trace.pftrace --rules rules");

        lab.recorded(&flags, &[&workload(), "materials", "spilling"]);
        let failed = stagelight(&lab, 1, "check trace.pftrace --rules rules").stdout;
        for stage in ["fragment", "compute"] {
            for statistic in ["spills", "instructions"] {
                let failure = format!("FAIL  {statistic} of the {stage} shader");
                assert!(failed.contains(&failure), "{driver:?}: {failed}");
            }
        }
        // A shader spills when it has used up the registers that the hardware gives an invocation.
        let most = match driver {
            MesaDriver::Radv => 256,
            MesaDriver::Nvk => 255,
            MesaDriver::Turnip => 192,
            MesaDriver::Honeykrisp => 128,
        };
        let all = pipelines(&lab);
        let executables = all
            .iter()
            .flat_map(|it| it["executables"].as_array().unwrap());
        let registers = executables.map(|it| it["statistics"]["registers"].as_u64());
        assert_eq!(registers.max(), Some(Some(most)), "{driver:?}");

        let files = std::fs::read_dir(lab.path("code")).unwrap().flatten();
        let mut names = files.map(|file| file.file_name().into_string().unwrap());
        let has_assembly = names.any(|name| name.ends_with("assembly.txt"));
        assert_eq!(has_assembly, driver != MesaDriver::Honeykrisp, "{driver:?}");
    }
}

#[test]
fn the_same_shaders_have_one_hash_however_they_are_put_together() {
    let lab = Lab::on(Driver::NewLavapipe);
    let hash = |arguments: &[&str]| {
        let (_, trace) = lab.recorded(&["--level=draw"], &[&[&*workload()], arguments].concat());
        let mut work = trace.slices.iter();
        let work = work.find(|slice| {
            ["draw", "ray_tracing"].contains(&&*slice.kind)
                && slice.details.contains_key("pipeline")
        });
        let hash = work.unwrap_or_else(|| panic!("{arguments:?}")).details["pipeline"].clone();
        assert!(
            pipelines(&lab).iter().any(|it| it["hash"] == hash),
            "{arguments:?}"
        );
        hash
    };
    let whole = hash(&["linked_pipeline", "whole"]);
    assert_eq!(hash(&["linked_pipeline"]), whole);
    assert_eq!(hash(&["graphics_shaders"]), whole);
    for other in ["mesh_shaders", "ray_tracing"] {
        let first = hash(&[other]);
        assert!(first != whole && first == hash(&[other]), "{other}");
    }
}

#[test]
fn a_linked_pipeline_has_statistics_and_a_deferred_one_its_hash() {
    let lab = Lab::on(Driver::Mesa(MesaDriver::Radv));
    lab.recorded(&["--shader-stats"], &[&workload(), "linked_pipeline"]);
    let linked = pipelines(&lab);
    assert_eq!(linked.len(), 1);
    assert_eq!(linked[0]["executables"].as_array().unwrap().len(), 2);

    lab.recorded(&["--shader-stats"], &[&workload(), "deferred_pipeline"]);
    let deferred = pipelines(&lab);
    assert_eq!(deferred[0]["name"], "reflections");
    assert_eq!(deferred[0]["shaders"][0]["stage"], "ray generation");
}
