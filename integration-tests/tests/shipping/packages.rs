//! Each way of getting the command, used outside the checkout and by an ordinary user.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use integration_tests::harness::{Finished, Lab, built};
use sim_driver::Card;

use crate::{exits, lab, layers, with};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const NOBODY: u32 = 65534;

/// The lab's directory is this user's home. Where the tests run as root, the user is `nobody`.
struct User {
    lab: Lab,
    is_other: bool,
}

impl User {
    /// `script` prepares the home, as whoever runs the tests. It finds the checkout in `$0`.
    fn after(script: &str) -> Self {
        let lab = lab();
        let mut command = Command::new("bash");
        command.current_dir(lab.path(""));
        command.args(["-ec", script, CHECKOUT, &built("stagelight")]);
        exits(0, command);
        fs::copy(built("workload"), lab.path("game")).unwrap();
        let is_other = fs::metadata(lab.path("")).unwrap().uid() == 0;
        if is_other {
            exits(
                0,
                lab.bare(&["chown", "-hR", &format!("{NOBODY}:{NOBODY}"), "."]),
            );
        }
        Self { lab, is_other }
    }

    #[track_caller]
    fn runs(&self, script: &str) -> Finished {
        // A build takes longer than the harness would wait.
        let mut command = self.lab.bare(&["timeout", "900", "bash", "-ec", script]);
        let inherited = std::env::vars_os().map(|(name, _)| name.into_string().unwrap());
        for name in inherited.filter(|it| it.starts_with("CARGO") || it.starts_with("RUST")) {
            command.env_remove(name);
        }
        for name in ["LD_LIBRARY_PATH", "MESA_SHADER_CACHE_DIR", "XDG_DATA_HOME"] {
            command.env_remove(name);
        }
        command
            .env("HOME", self.lab.path(""))
            .env("PATH", "/usr/bin:/bin:/usr/sbin:/sbin");
        if self.is_other {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        let finished = Finished {
            status: output.status,
            stdout,
            stderr,
        };
        assert!(finished.status.success(), "{finished}");
        finished
    }

    #[track_caller]
    fn records_with(&self, command: &str) {
        self.runs(&format!(
            "test $(id -u) != 0; rm -f trace.pftrace; {command} doctor
             {command} record -o trace.pftrace -- ./game one_step"
        ));
        assert_eq!(self.lab.trace().outline(), "work(step)");
    }
}

#[test]
fn the_deb_and_the_tarball_install_and_record() {
    let user = User::after(r#""$0/scripts/package" --command "$1" packages"#);

    // With the system's list of packages, so that the dependencies are checked.
    user.runs(
        "mkdir -p root/var/lib/dpkg; cp /var/lib/dpkg/status root/var/lib/dpkg
         dpkg --root=$PWD/root --force-not-root --log=/dev/null --install packages/*.deb",
    );
    user.records_with("root/usr/bin/stagelight");
    let enabled = user.runs("XDG_DATA_DIRS=~/root/usr/share STAGELIGHT_ENABLE=1 ./game one_step");
    let library = "lib/stagelight/libstagelight.so";
    assert_eq!(layers(&enabled), [user.lab.path("root/usr").join(library)]);

    user.runs("mkdir .local dotfiles; mkdir -m 700 .local/share; ln -s ../dotfiles .local/bin");
    user.runs("tar -xf packages/*.tar.gz -C .local --strip-components=1");
    user.runs("test -L .local/bin; test $(stat -c %a .local/share) = 700");
    user.runs("diff -r .local root/usr");
    user.records_with(".local/bin/stagelight");
    let enabled = user.runs("STAGELIGHT_ENABLE=1 ./game one_step");
    assert_eq!(layers(&enabled), [user.lab.path(".local").join(library)]);

    let page = user.runs("zcat .local/share/man/man1/stagelight-record.1.gz");
    assert!(page.stdout.contains(r"\-\-keep\-last"), "{page}");
    let completed = user.runs(
        "cd .local/share; test -s zsh/*/_stagelight -a -s fish/*/stagelight.fish
         test -s man/man1/stagelight.1.gz -a -s doc/stagelight/examples/renderstages.pbtxt
         grep -q 'Apache License' doc/stagelight/copyright
         zgrep -q '^perfetto-sdk-sys' doc/stagelight/third-party-licences.gz
         . bash-completion/completions/stagelight
         COMP_WORDS=(stagelight in) COMP_CWORD=1; _stagelight stagelight in stagelight
         echo ${COMPREPLY[@]}",
    );
    assert_eq!(completed.stdout, "install\n");
}

/// The user gets a copy of the toolchain and of the crates, because root's are out of reach. Both
/// builds are unoptimised and share a directory, which saves minutes.
#[cfg(feature = "extended")]
#[test]
fn cargo_packages_it_and_installs_it_from_a_git_url() {
    let user = User::after(
        r#"mkdir source rust .cargo
        git -C "$0" ls-files -z --cached --others --exclude-standard |
            tar -C "$0" --null --ignore-failed-read -cT - | tar -xC source
        cp -rL "$(rustc --print sysroot)"/{bin,lib} rust
        cargo vendor --locked --manifest-path source/Cargo.toml "$PWD/crates" >.cargo/config.toml"#,
    );
    let run = |script: &str| {
        user.runs(&format!(
            "export PATH=~/rust/bin:$PATH CARGO_TARGET_DIR=~/target CARGO_INCREMENTAL=0
             export CARGO_PROFILE_DEV_DEBUG=false; {script}"
        ))
    };
    run("cd source; git init -q; git add .; git -c user.name=test -c user.email= commit -qm all");
    run("cargo install --debug --locked --git file://$PWD/source");
    let manifest = run("cd source; cargo package --locked -p stagelight
         tar -xOf ~/target/package/*.crate --wildcards '*/Cargo.toml' '*/LICENSE'");
    assert!(manifest.stdout.contains(r#"license = "Apache-2.0""#));
    user.runs("rm -rf source target crates rust .cargo/git");
    user.records_with(".cargo/bin/stagelight");
}

#[test]
fn the_layer_and_the_command_work_beside_a_libstdcxx_that_has_nothing() {
    // Unlike lavapipe, the simulated driver does not need that library itself.
    let lab = Lab::simulated([Card::discrete()]);
    exits(
        0,
        lab.bare(&["cc", "-shared", "-xc", "/dev/null", "-o", "libstdc++.so.6"]),
    );
    let record = lab.record(&[], &[&built("workload"), "one_step"]);
    exits(0, with(record, "LD_LIBRARY_PATH", lab.path("")));
    assert_eq!(lab.trace().outline(), "work(step)");
}
