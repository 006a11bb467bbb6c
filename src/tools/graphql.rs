//! Tells a GraphQL query, which reads, from anything else.

use graphql_parser::query::{Definition, OperationDefinition, parse_query};
use serde_json::Value;

pub fn is_query(document: &str) -> bool {
    let mutates =
        |definition: &Definition<&str>| matches!(definition, Definition::Operation(OperationDefinition::Mutation(_)));
    !document.contains('\0')
        && parse_query::<&str>(document).is_ok_and(|parsed| !parsed.definitions.iter().any(mutates))
}

/// Whether a request body, as JSON, a batch, a form or bare text, holds nothing but queries.
pub fn body_is_query(body: &[u8], is_bare: bool) -> bool {
    let known = |key: &str| ["query", "variables", "operationName", "extensions"].contains(&key);
    let one = |value: &Value| {
        value.as_object().is_some_and(|fields| fields.keys().all(|key| known(key)))
            && value["query"].as_str().is_some_and(is_query)
    };
    match serde_json::from_slice(body) {
        Ok(Value::Array(batch)) => !batch.is_empty() && batch.iter().all(one),
        Ok(value) => one(&value),
        Err(_) if is_bare => str::from_utf8(body).is_ok_and(is_query),
        Err(_) => {
            let mut fields = url::form_urlencoded::parse(body);
            fields.any(|(key, _)| key == "query")
                && url::form_urlencoded::parse(body)
                    .all(|(key, value)| known(&key) && (key != "query" || is_query(&value)))
        }
    }
}
