//! Where a format lets a string pass uninspected, and which of its values an edit may remove.

/// Lists of keys, separated by spaces.
pub struct Exemptions {
    /// Their strings are ids or signatures.
    ids: &'static str,
    /// Nothing is exempt below these.
    untrusted: &'static str,
    /// Their values are dropped once anything was edited.
    pub summaries: &'static str,
}

const ALWAYS_UNTRUSTED: &str = "error parameters input_schema x_unknown";

const MODELS: Exemptions = Exemptions {
    ids: "id model system_fingerprint generationId responseId providerRequestId providerResponseId \
        signature thought_signature data obfuscation p created item_id call_id container_id file_id \
        previous_response_id response_id approval_request_id encrypted_content sequence_number \
        tool_use_id tool_id encrypted_index modelVersion createTime thoughtSignature \
        continuationToken remote_model created_at toolUseId redactedContent routed_experts caller_id \
        video_id fingerprint encrypted_stdout fallback_credit_token googleMapsWidgetContextToken \
        placeId encodedPolyline mediaId",
    untrusted: "",
    summaries: "logprobs logprobsResult prompt_logprobs top_logprobs token_ids prompt_token_ids \
        response_token_ids token raw_output meta_info sglext debug matched_stop context output_text \
        groundingMetadata finishMessage search_suggestions",
};
const INTERACTIONS: Exemptions = Exemptions {
    ids: "id interaction_id previous_interaction_id event_id call_id model created updated \
        signature continuation_token place_id media_id",
    untrusted: "arguments",
    summaries: "annotations output_text search_suggestions",
};
const AI_SDK: Exemptions = Exemptions {
    ids: "id messageId toolCallId approvalId sourceId signature",
    untrusted: "data input output messageMetadata",
    summaries: "errorText logprobs raw_content",
};
const AG_UI: Exemptions = Exemptions {
    ids: "id threadId runId parentRunId subagentRunId messageId parentMessageId toolCallId \
        entityId encryptedValue timestamp",
    untrusted: "snapshot patch metadata",
    summaries: "rawEvent event",
};
const MCP: Exemptions = Exemptions {
    ids: "id requestId progressToken nextCursor requestState taskId elicitationId",
    untrusted: "structuredContent",
    summaries: "",
};
/// Exempt in prompts, and in a provider's own members within the AI SDK's chunks.
const FURTHER_IDS: &str = "tool_call_id previous_message_id media_type mime_type mimeType mediaType \
    itemId redactedData reasoningEncryptedContent cursor jsonrpc";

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
    pub fn covers(&self, path: &[String]) -> bool {
        let Some((key, holders)) = path.split_last() else { return false };
        if holders.first().is_some_and(|it| it == "providerMetadata") && self.ids == AI_SDK.ids {
            return is_any_id(key);
        }
        let is_untrusted =
            |key: &String| is_among(ALWAYS_UNTRUSTED, key) || is_among(self.untrusted, key);
        (is_among(self.ids, key) || path.ends_with(&["resumption".into(), "token".into()]))
            && !holders.iter().any(is_untrusted)
    }
}
