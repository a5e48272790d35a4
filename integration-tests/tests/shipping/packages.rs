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
        // A build takes longer than the harness would wait.
        let prepared = command.output().unwrap();
        assert!(
            prepared.status.success(),
            "{}",
            String::from_utf8_lossy(&prepared.stderr)
        );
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
        let mut command = self.lab.bare(&["bash", "-ec", script]);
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
        exits(0, command)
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

/// Builds a copy of the checkout with `script`, as a user who has none of our variables.
///
/// The build uses the layout of Cargo 1.100, whatever the version, because all other tests use the
/// default one. It is not optimised, and it shares the downloaded crates and ccache, to save
/// minutes.
#[cfg(feature = "extended")]
fn after_building(script: &str) -> User {
    User::after(&format!(
        r#"mkdir source .cargo
        git -C "$0" ls-files -z --cached --others --exclude-standard |
            tar -C "$0" --null --ignore-failed-read -cT - | tar -xC source
        for shared in "${{CARGO_HOME:-$HOME/.cargo}}"/{{registry,config.toml}}; do
            if [ -e "$shared" ]; then ln -s "$shared" .cargo; fi
        done
        unset "${{!STAGELIGHT_@}}" CARGO_BUILD_BUILD_DIR
        export CARGO_HOME=$PWD/.cargo CARGO_TARGET_DIR=$PWD/target CARGO_INCREMENTAL=0
        export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT=true
        (cd source; git init -q; git add .; git -c user.name=test -c user.email= commit -qm all)
        {script}
        rm -rf source target .cargo/{{git,registry,config.toml}}"#
    ))
}

#[cfg(feature = "extended")]
#[test]
fn cargo_installs_it_from_a_git_url_and_packages_the_workspace() {
    // A package is verified without the workspace's profile. With it, far less is compiled again.
    let user = after_building(
        "cargo install --debug --locked --git file://$PWD/source
         (cd source; cargo package --locked --workspace --config profile.dev.debug=false \
             --config profile.dev.package.perfetto-sdk-sys.opt-level=3)
         find target -name 'stagelight*.crate' -exec cp -f {} . ';'",
    );
    user.records_with(".cargo/bin/stagelight");
    for package in ["stagelight", "stagelight-analysis", "stagelight-layer"] {
        let files = user.runs(&format!(
            "tar -xOf {package}-[0-9]*.crate --wildcards '*/Cargo.toml' '*/LICENSE'"
        ));
        assert!(files.stdout.contains(r#"license = "Apache-2.0""#));
        assert!(files.stdout.contains("Apache License"));
    }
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
