//! `install`, `uninstall`, and the ways of turning the installed layer on.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;

use integration_tests::harness::{Lab, Running, Traced, built, config};

use crate::{LAYER, LIBRARY, MANIFEST, exits, lab, labs, layers, stagelight, with};

#[track_caller]
fn loaded_with(lab: &Lab, variables: &[(&str, &str)]) -> Vec<PathBuf> {
    let mut command = lab.bare(&[&built("workload"), "one_step"]);
    command.envs(variables.iter().copied());
    layers(&exits(0, command))
}

#[test]
fn the_installed_layer_is_off_until_a_variable_turns_it_on() {
    const ON: (&str, &str) = ("STAGELIGHT_ENABLE", "1");
    const OFF: (&str, &str) = ("STAGELIGHT_DISABLE", "1");
    let ways = [
        ON,
        ("VK_INSTANCE_LAYERS", LAYER),
        ("VK_LOADER_LAYERS_ENABLE", "*stagelight*"),
    ];
    for lab in labs() {
        let installed = exits(0, stagelight(&lab, &["install"]));
        assert_eq!(installed.messages().len(), 1, "{installed}");
        let traced = Traced::start(&lab);
        let session = traced.session(&config(""));
        let wait = ("STAGELIGHT_WAIT_FOR_SESSION", "60s");
        for off in [&[][..], &[("STAGELIGHT_ENABLE", "0")], &[ON, OFF]] {
            assert!(loaded_with(&lab, off).is_empty(), "{off:?}");
        }
        for on in ways.chunks(1).chain([&ways[..]]) {
            let variables = [on, &[wait]].concat();
            assert_eq!(loaded_with(&lab, &variables), [lab.path(LIBRARY)], "{on:?}");
        }
        assert_eq!(session.stop().outline(), ["work(step)"; 4].join(" | "));
    }
}

#[test]
fn record_uses_its_own_layer_alone_beside_an_installed_one() {
    for lab in labs() {
        exits(0, stagelight(&lab, &["install"]));
        let record = lab.record(&[], &[&built("workload"), "one_step"]);
        let (run, trace) = (
            exits(0, with(record, "STAGELIGHT_ENABLE", "1")),
            lab.trace(),
        );
        let [layer] = layers(&run).try_into().unwrap();
        assert!(layer.starts_with(lab.path("cache")), "{run}");
        assert_eq!(trace.outline(), "work(step)");
    }
}

#[test]
fn beside_its_own_package_record_gives_the_loader_no_duplicate_to_warn_of() {
    for lab in labs() {
        exits(0, stagelight(&lab, &["install", "--prefix=usr"]));
        fs::remove_dir_all(lab.path("usr/share/vulkan/explicit_layer.d")).ok();
        let record = || {
            let record = lab.record(&[], &[&built("workload"), "one_step"]);
            let record = with(record, "XDG_DATA_DIRS", lab.path("usr/share"));
            exits(0, with(record, "VK_LOADER_DEBUG", "warn"))
        };
        let (run, library) = (record(), lab.path("usr/lib/stagelight/libstagelight.so"));
        assert!(!run.stderr.contains("duplicate"), "{run}");
        assert_eq!(layers(&run), std::slice::from_ref(&library));
        assert_eq!(lab.trace().outline(), "work(step)");

        fs::write(
            &library,
            [&fs::read(&library).unwrap()[..], b"another build"].concat(),
        )
        .unwrap();
        assert!(layers(&record())[0].starts_with(lab.path("cache")));
    }
}

#[test]
fn a_running_program_is_traced_on_through_an_upgrade_and_survives_a_removal() {
    for lab in labs() {
        exits(0, stagelight(&lab, &["install"]));
        let this_build = fs::read(lab.path(LIBRARY)).unwrap();
        fs::write(
            lab.path(LIBRARY),
            [&this_build[..], b"an older build"].concat(),
        )
        .unwrap();
        let traced = Traced::start(&lab);
        let session = traced.session(&config(""));
        let mut command = lab.bare(&[&built("workload"), "three_instances"]);
        command.envs([
            ("STAGELIGHT_ENABLE", "1"),
            ("STAGELIGHT_WAIT_FOR_SESSION", "60s"),
        ]);
        let mut program = Running::start(command);

        program.reach("first");
        let inode = || fs::metadata(lab.path(LIBRARY)).unwrap().ino();
        let old = inode();
        exits(0, stagelight(&lab, &["install"]));
        assert!(inode() != old && fs::read(lab.path(LIBRARY)).unwrap() == this_build);
        program.resume();
        program.reach("second");
        exits(0, stagelight(&lab, &["uninstall"]));
        let run = program.finish_cleanly();

        assert_eq!((layers(&run).len(), &*run.stderr), (1, ""));
        // The third instance came after the removal.
        assert_eq!(session.stop().outline().matches("work(step)").count(), 3);
    }
}

#[test]
fn a_prefix_is_for_everyone_and_may_be_moved() {
    let lab = lab();
    let script = r#"umask 077; "$0" install --prefix "ein Präfix"; mv "ein Präfix" moved"#;
    let installed = exits(0, lab.bare(&["sh", "-ec", script, &built("stagelight")]));
    installed.assert_says("only if XDG_DATA_DIRS holds");
    let library = lab.path("moved/lib/stagelight/libstagelight.so");
    let modes = (library.ancestors().take(4)).map(|it| fs::metadata(it).unwrap().mode() & 0o777);
    assert_eq!(Vec::from_iter(modes), [0o644, 0o755, 0o755, 0o755]);

    let share = lab.path("moved/share");
    let variables = [
        ("STAGELIGHT_ENABLE", "1"),
        ("XDG_DATA_DIRS", share.to_str().unwrap()),
    ];
    assert_eq!(loaded_with(&lab, &variables), [library]);

    exits(0, stagelight(&lab, &["install"]));
    // The loader can use only one of the two, and we know which.
    let warns = |arguments| {
        let again = exits(
            0,
            with(stagelight(&lab, arguments), "XDG_DATA_DIRS", &share),
        );
        again.stderr.contains("the Vulkan loader prefers")
    };
    let mut command = lab.bare(&[&built("workload"), "one_step"]);
    command.envs(variables).env("VK_LOADER_DEBUG", "layer");
    let log = exits(0, command).stderr;
    let (_, stack) = log.split_once("vkCreateDevice layer callstack").unwrap();
    let prefers_user = stack.contains(MANIFEST);
    assert_eq!(warns(&["install", "--prefix", "moved"]), prefers_user);
    assert_eq!(warns(&["install"]), !prefers_user);
    let removal = stagelight(&lab, &["uninstall", "--prefix", "moved"]);
    exits(0, removal).assert_says(&format!("{MANIFEST} is still installed"));
    let left = exits(0, lab.bare(&["find", "moved", "-name", "*stagelight*"]));
    assert_eq!(left.stdout, "");
}

#[test]
fn a_linked_directory_does_not_lead_the_loader_astray() {
    let lab = lab();
    for directory in ["data", "dotfiles/vulkan"] {
        fs::create_dir_all(lab.path(directory)).unwrap();
    }
    symlink(lab.path("dotfiles/vulkan"), lab.path("data/vulkan")).unwrap();
    exits(0, stagelight(&lab, &["install"]));
    assert_eq!(
        loaded_with(&lab, &[("STAGELIGHT_ENABLE", "1")]),
        [lab.path(LIBRARY)]
    );
}

#[test]
fn only_our_own_files_are_replaced_or_removed() {
    let lab = lab();
    exits(0, stagelight(&lab, &["uninstall"])).assert_says("nothing to remove");
    exits(0, stagelight(&lab, &["install"]));
    let foreign = r#"{ "layer": { "name": "VK_LAYER_OTHER_layer", "library_path": "other.so" } }"#;
    fs::write(lab.path(MANIFEST), foreign).unwrap();
    for command in ["install", "uninstall"] {
        exits(2, stagelight(&lab, &[command])).assert_says("is not Stagelight's manifest");
    }
    assert_eq!(fs::read_to_string(lab.path(MANIFEST)).unwrap(), foreign);

    fs::write(lab.path(MANIFEST), "{ cut off").unwrap();
    fs::write(lab.path("data/stagelight/notes"), "mine").unwrap();
    exits(0, stagelight(&lab, &["uninstall"]));
    let left = exits(0, lab.bare(&["find", "data", "-type", "f"]));
    assert_eq!(left.stdout, "data/stagelight/notes\n");

    let in_a_file = stagelight(&lab, &["install", "--prefix", "data/stagelight/notes"]);
    exits(2, in_a_file).assert_says("Not a directory");
}
