//! Asks the driver whether its cache had the pipelines that the program creates.

use ash::vk::{self, Handle, PipelineCreationFeedbackFlags as Feedback};
use stagelight_driver::chain;

use super::pipeline_info::PipelineInfo;

/// No real pipeline has more, so a higher count is one that drivers are to ignore.
const MOST_STAGES: u32 = 1 << 16;

/// A copy of the program's infos that asks the driver whether its cache had each pipeline.
pub struct FeedbackRequest<I> {
    pub infos: Vec<I>,
    /// Where each answer will be: in the program's memory if it asks too.
    answers: Vec<*const vk::PipelineCreationFeedback>,
    _memory: Vec<FeedbackLink>,
}

#[derive(Default)]
struct FeedbackLink {
    link: vk::PipelineCreationFeedbackCreateInfo<'static>,
    answer: vk::PipelineCreationFeedback,
    /// Older drivers need room for these.
    stages: Vec<vk::PipelineCreationFeedback>,
}

impl<I: PipelineInfo> FeedbackRequest<I> {
    /// # Safety
    /// The infos are valid, and the device gives feedback.
    pub unsafe fn new(infos: &[I]) -> Self {
        let mut infos = infos.to_vec();
        let mut answers = Vec::new();
        let mut memory: Vec<FeedbackLink> = infos.iter().map(|_| FeedbackLink::default()).collect();
        for (info, feedback) in infos.iter_mut().zip(&mut memory) {
            let (_, stages) = info.stages();
            // SAFETY: the caller's promise.
            let programs_link =
                unsafe { chain::find::<vk::PipelineCreationFeedbackCreateInfo>(*info.chain()) };
            let FeedbackLink { link, answer, .. } = &mut *feedback;
            link.p_pipeline_creation_feedback = answer;
            answers.push(
                programs_link
                    .unwrap_or(link)
                    .p_pipeline_creation_feedback
                    .cast_const(),
            );
            if programs_link.is_none() && stages <= MOST_STAGES {
                feedback.stages = vec![Default::default(); stages as usize];
                feedback.link.pipeline_stage_creation_feedback_count = stages;
                feedback.link.p_pipeline_stage_creation_feedbacks = feedback.stages.as_mut_ptr();
                feedback.link.p_next = *info.chain();
                *info.chain() = (&raw const feedback.link).cast();
            }
        }
        Self {
            infos,
            answers,
            _memory: memory,
        }
    }

    /// # Safety
    /// The driver has created the pipelines that are not null, and the program's infos are valid.
    pub unsafe fn cache_verdict(&self, created: &[vk::Pipeline]) -> Option<String> {
        let answers = self
            .answers
            .iter()
            .zip(created)
            .filter(|(_, pipeline)| !pipeline.is_null());
        // SAFETY: the caller's promise.
        let flags = answers.map(|(&answer, _)| unsafe { (*answer).flags });
        let valid = flags.filter(|flags| flags.contains(Feedback::VALID));
        let is_hit = |flags: &Feedback| flags.contains(Feedback::APPLICATION_PIPELINE_CACHE_HIT);
        let hits = valid.clone().filter(is_hit).count();
        match (hits, valid.count() - hits) {
            (0, 0) => None,
            (_, 0) => Some("hit".into()),
            (0, _) => Some("miss".into()),
            (hits, misses) => Some(format!(
                "{hits} hit{}, {misses} miss{}",
                if hits == 1 { "" } else { "s" },
                if misses == 1 { "" } else { "es" },
            )),
        }
    }
}
