//! What each command does to the position and to the open stages.

use sim_driver::record::Command as Ran;

use super::{Run, Walk};
use crate::random::oracle::tape::MARKER;
use crate::random::oracle::{Level, TOO_EARLY};
use crate::random::program::{Command, Contents, label_name};

impl Walk<'_, '_> {
    pub(super) fn command(&mut self, command: &Command, run: &mut Run) -> Result<(), String> {
        match *command {
            Command::Dispatch(_) => self.work("dispatch", "Dispatch", Level::Pass, run)?,
            Command::Fill(_) => self.work("transfer", "FillBuffer", Level::Pass, run)?,
            Command::Draw(_) => self.work("draw", "Draw", Level::Draw, run)?,
            Command::Barrier => {
                self.wind_to(MARKER, run)?;
                self.work("barrier", "PipelineBarrier", Level::Draw, run)?;
            }
            Command::BeginLabel(number) => {
                self.wind_to("vkCmdBeginDebugUtilsLabelEXT", run)?;
                let label = self.open("label", label_name(number, self.seed), Level::Pass, run);
                self.state.labels.push(label);
            }
            Command::EndLabel => {
                self.wind_to("vkCmdEndDebugUtilsLabelEXT", run)?;
                let label = self.state.labels.pop().unwrap();
                self.bound(label, 1, run);
                let stage = &mut self.stages[label];
                stage.spans = stage.steps[0] != self.step;
                stage.hidden &= run.level == Level::Submit;
            }
            Command::BeginPass(_, contents) => {
                self.begin_pass("vkCmdBeginRenderPass", run)?;
                run.contents = contents;
            }
            Command::NextSubpass(contents) => {
                self.advance("vkCmdNextSubpass", run)?;
                run.contents = contents;
            }
            Command::EndPass => self.end_pass("vkCmdEndRenderPass", run)?,
            Command::BeginRendering {
                contents,
                resumes,
                suspends,
                ..
            } => {
                run.starts_barred |= resumes && run.is_empty() && contents == Contents::Secondaries;
                match resumes {
                    true => self.resume(run)?,
                    false => self.begin_pass("vkCmdBeginRendering", run)?,
                }
                (run.contents, run.suspends) = (contents, suspends);
            }
            Command::EndRendering if run.suspends => {
                run.wanted
                    .extend((run.level > Level::Submit).then_some(run.position));
                self.wind_to("vkCmdEndRendering", run)?;
                (run.contents, self.state.suspended) = (Contents::Inline, true);
            }
            Command::EndRendering => self.end_pass("vkCmdEndRendering", run)?,
            Command::Execute(ref secondaries) => {
                for &number in secondaries {
                    self.execute(number, run)?;
                }
            }
        }
        Ok(())
    }

    fn work(
        &mut self,
        kind: &'static str,
        name: &str,
        level: Level,
        run: &mut Run,
    ) -> Result<(), String> {
        let stage = self.open(kind, name.into(), level, run);
        let ran = self.advance(&format!("vkCmd{name}"), run)?;
        self.bound(stage, 1, run);
        self.unplaced.pop();
        // Only the cost of suspending and resuming may count towards the work that follows it.
        if kind != "draw" {
            self.bounds(stage)[0].time = [ran.start_ns; 2];
        }
        Ok(())
    }

    fn begin_pass(&mut self, name: &str, run: &mut Run) -> Result<(), String> {
        let pass = self.open("render_pass", "RenderPass 8x8".into(), Level::Pass, run);
        self.state.pass = Some(pass);
        self.advance(name, run).map(drop)
    }

    fn resume(&mut self, run: &mut Run) -> Result<(), String> {
        self.wind_to("vkCmdBeginRendering", run)?;
        (run.resumed, self.state.suspended) = (true, false);
        // Nothing tells whether such a buffer ended the pass and began another.
        if run.level == Level::Submit {
            self.bounds(self.state.pass.unwrap())[0]
                .excuses
                .insert(TOO_EARLY);
        }
        Ok(())
    }

    fn end_pass(&mut self, name: &str, run: &mut Run) -> Result<(), String> {
        self.advance(name, run)?;
        run.contents = Contents::Inline;
        let pass = self.state.pass.take().unwrap();
        self.bound(pass, 1, run);
        Ok(())
    }

    fn execute(&mut self, number: usize, run: &mut Run) -> Result<(), String> {
        self.wind_to(Ran::BEGIN_BUFFER, run)?;
        let (_, child) = self.buffer(number, Some(run))?;
        let before = run.position;
        run.position += usize::from(!child.is_empty());
        if run.level >= child.shown_at && !child.times_itself() {
            run.wanted.extend([before, run.position]);
        }
        Ok(())
    }
}
