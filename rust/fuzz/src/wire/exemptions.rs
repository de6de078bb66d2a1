//! Where a format lets a string pass uninspected, and which of its values an edit may remove.

use crate::json::Json;

/// Lists of keys, separated by spaces.
pub struct Exemptions {
    /// Their strings are ids or signatures.
    ids: &'static str,
    /// The paths to an event's values of somebody's own design, in which nothing is exempt.
    free_form: fn(&Json) -> &'static str,
    /// Their values are dropped once anything was edited.
    pub summaries: &'static str,
}

/// Nothing is exempt below these.
const UNTRUSTED: &str = "error parameters input_schema x_unknown";

const MODELS: Exemptions = Exemptions {
    ids: "id model system_fingerprint generationId responseId providerRequestId providerResponseId \
        signature thought_signature data obfuscation p created item_id call_id container_id file_id \
        previous_response_id response_id approval_request_id encrypted_content sequence_number \
        tool_use_id tool_id encrypted_index modelVersion createTime thoughtSignature \
        continuationToken remote_model created_at toolUseId redactedContent routed_experts caller_id \
        video_id fingerprint encrypted_stdout fallback_credit_token googleMapsWidgetContextToken \
        placeId encodedPolyline mediaId",
    free_form: |_| "",
    summaries: "logprobs logprobsResult prompt_logprobs top_logprobs token_ids prompt_token_ids \
        response_token_ids token raw_output meta_info sglext debug matched_stop context output_text \
        groundingMetadata finishMessage search_suggestions",
};
const INTERACTIONS: Exemptions = Exemptions {
    ids: "id interaction_id previous_interaction_id event_id call_id model created updated \
        signature continuation_token place_id media_id review_id environment_id widget_context_token",
    free_form: |event| match &*event.at("event_type").text() {
        "step.start" => "step.arguments",
        "step.delta" => "delta.arguments",
        _ => "",
    },
    summaries: "annotations output_text search_suggestions",
};
const AI_SDK: Exemptions = Exemptions {
    ids: "id messageId toolCallId approvalId sourceId signature",
    free_form: |chunk| match &*chunk.at("type").text() {
        "tool-input-available" | "tool-input-error" => "data input output messageMetadata",
        _ => "data output messageMetadata",
    },
    summaries: "errorText logprobs raw_content",
};
const AG_UI: Exemptions = Exemptions {
    ids: "id threadId runId parentRunId subagentRunId messageId parentMessageId toolCallId \
        entityId encryptedValue timestamp",
    free_form: |_| "snapshot patch value result metadata",
    summaries: "rawEvent event interrupts encryptedValue",
};
const MCP: Exemptions = Exemptions {
    ids: "id requestId progressToken nextCursor requestState taskId elicitationId",
    free_form: |message| {
        if message.at("method").is_truthy() { "params.data" } else { "result.structuredContent" }
    },
    summaries: "",
};
/// Exempt in prompts, and in a provider's own members within the AI SDK's chunks.
const FURTHER_IDS: &str = "tool_call_id previous_message_id media_type mime_type mimeType mediaType \
    itemId redactedData reasoningEncryptedContent cursor jsonrpc interruptId \
    google_maps_widget_context_token";

pub fn is_among(names: &str, key: &str) -> bool {
    names.split_ascii_whitespace().any(|name| name == key)
}

pub fn is_any_id(key: &str) -> bool {
    [MODELS, INTERACTIONS, AI_SDK, AG_UI, MCP].iter().any(|format| is_among(format.ids, key))
        || is_among(FURTHER_IDS, key)
}

impl Exemptions {
    pub fn of(format: &str) -> &'static Self {
        match format {
            "gemini-interactions" => &INTERACTIONS,
            "ai-sdk" => &AI_SDK,
            "ag-ui" => &AG_UI,
            "mcp" => &MCP,
            _ => &MODELS,
        }
    }

    /// Whether the string at the end of these keys is exempt.
    pub fn covers(&self, event: &Json, path: &[String]) -> bool {
        let Some((key, holders)) = path.split_last() else { return false };
        if holders.first().is_some_and(|it| it == "providerMetadata") && self.ids == AI_SDK.ids {
            return is_any_id(key);
        }
        let is_free_form =
            |root: &str| holders.starts_with(&Vec::from_iter(root.split('.').map(String::from)));
        (is_among(self.ids, key) || path.ends_with(&["resumption".into(), "token".into()]))
            && !holders.iter().any(|key| is_among(UNTRUSTED, key))
            && !(self.free_form)(event).split_ascii_whitespace().any(is_free_form)
    }
}
