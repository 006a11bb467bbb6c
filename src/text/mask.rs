//! Hides credentials in text that is about to be shown or recorded.

use std::sync::OnceLock;

use regex::Regex;

/// Names that announce a secret.
const NAME: &str = r"[\w.\[-]*(?:token|secret|passw(?:or)?d|passphrase|pwd|(?:api|access|private)key|[_-](?:key|pass|auth)\b|credential|signature|authorization|cookie)[\w.\]-]*";
const NAME_HINTS: &[&str] = &["token", "secret", "pass", "pwd", "key", "credential", "signature", "auth", "cookie"];
/// The name of a header that carries a secret.
const HEADER: &str = r"(?:NAME|x-[\w-]*(?:key|auth)[\w-]*)";
/// A JSON string or a flat object, perhaps with its quotes escaped for the shell.
const VALUE: &str = r#"(?:"(?:\\.|[^"\\])*"|\\"[^"]*"|\{[^}]*\})"#;
/// Any of curl's short options that take no value, which may stand before one that does.
const SWITCHES: &str = "[aBfgGiIjJklLMnNOpqRsSvVZ0-6#]*";
/// One shell word, however it is quoted.
const WORD: &str = r#"(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"])+"#;

/// Each pattern keeps its first group and hides the rest. It is compiled only when the text holds one of its hints,
/// because compiling costs more than a small deletion does.
const PATTERNS: &[(&[&str], &str)] = &[
    (&["@"], r"(://[^/\s:@]*:)[^/\s]*(?<tail>@)"),
    (&["@"], r"(https?://)[^/\s:@]{16,}(?<tail>@)"),
    (&["@"], r"((?:^|\s)[\w.-]+:)[^/\s@]+(?<tail>@[\w-]+\.)"),
    (NAME_HINTS, r#"(?i)("(?:NAME|auth|pass)"\s*:\s*")(?:\\.|[^"\\])*"#),
    (NAME_HINTS, r#"(?i)(\\"(?:NAME|auth|pass)\\"\s*:\s*\\")[^"\\]*"#),
    (NAME_HINTS, r#"(?i)('(?:NAME|auth|pass)'[\\']*\s*:\s*'[\\']*)[^']*"#),
    (NAME_HINTS, r"(?i)(<NAME>)[^<]*"),
    (NAME_HINTS, r#"(?i)('(?:[\w./:-]*=)?HEADER:[ \t]*)(?:'\\''|[^'\n])+"#),
    (NAME_HINTS, r#"(?i)("(?:[\w./:-]*=)?HEADER:[ \t]*)(?:\\.|[^"\\\n])+"#),
    (NAME_HINTS, r#"(?im)((?:^\s*|-H\s*|header[=\s])HEADER:[ \t]*)[^'\n]+"#),
    // In a JSON patch, and in a list of variables, the name and the value are two fields.
    (
        &["value"],
        r#"(?i)((?:path|name)\\?"\s*:\s*\\?"(?:/(?:string)?data\b[^"]*|[^"]*NAME\\?)"\s*,\s*\\?"value\\?"\s*:\s*)VALUE"#,
    ),
    (
        &["value"],
        r#"(?i)(value\\?"\s*:\s*)VALUE(?<tail>\s*,\s*\\?"(?:path|name)\\?"\s*:\s*\\?"(?:/(?:string)?data\b|[^"]*NAME))"#,
    ),
    (&["value"], r"(?i)(\bname:[ \t]*NAME\s+value:[ \t]*)[^\n]+"),
    (NAME_HINTS, r#"(?i)('(?:--)?NAME=)[^&']+"#),
    (NAME_HINTS, r#"(?i)(\b(?:NAME|auth|pass)=)(?:'[^']*'|"[^"]*"|[^&\s'"]+)"#),
    (&["--"], r"(?i)(\s--(?:[\w-]*(?:token|secret|password|api-key)|(?:proxy-)?pass|otp)\s+)WORD"),
    (&["key=", "sig="], r#"(?i)([?&](?:key|sig)=)[^&\s'"]+"#),
    (&["bearer"], r#"(?i)(\bbearer\s+)[^\s'"]+"#),
    (&["curl"], r#"(\s(?:-SWITCHES[uUE]\s*|--(?:proxy-)?(?:user|cert)[\s=]+)[^\s:'"]*:)WORD"#),
    (
        &["curl"],
        r#"(\s(?:-SWITCHES[uUE]\s*|--(?:proxy-)?(?:user|cert)[\s=]+)['"][^:'"]*:|\s'(?:-SWITCHES[uUE]|--(?:proxy-)?user=)[^:']*:)(?:'\\''|[^'"])+"#,
    ),
    (&["curl"], r#"(\s(?:-SWITCHESu|--user)\s+)[^\s:'"]+(?<tail>:(?:\s|$))"#),
    (&["curl"], r#"(\s(?:-SWITCHESb|--cookie)\s*['"]?[\w.-]+=)(?:; |[^\s'"])+"#),
    (&["--from-literal"], r#"('--from-literal=[^=\s]+=|--from-literal[=\s]+['"][^=\s]+=)[^'"]+"#),
    (&["--from-literal"], r#"(--from-literal[=\s]+[^=\s'"]+=)WORD"#),
    (&["data"], r#"(?s)(\b[sS]ecret\b.*?\b(?:stringData|data)\\?"?:\s*)(?:\{[^}]*|(?:[ \t]*[^\n]*\n[ \t]+)*[^\n]*)"#),
    (&["mysql", "mariadb"], r"(\s'-p)[^']+"),
    (&["mysql", "mariadb"], r"(\s-p)WORD"),
    (&["twine", "login", "sshpass"], r"(\s-p\s*)WORD"),
    (&["secret set"], r"(\s(?:-b|--body)[\s=]+)WORD"),
    (&["redis-cli", "valkey-cli"], r"(\s-a\s+)WORD"),
    (&["password", "identified"], r#"(?i)(\b(?:password|identified by)\s+(?:'\\')?')[^']+"#),
    (
        &["hooks.slack.com", "/api/webhooks/", "/bot"],
        r#"((?:hooks\.slack\.com/\w+/|/api/webhooks/)\w+/|/bot\d+:)[^\s'"]+"#,
    ),
    (
        &["ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "sk-", "sk_", "xox", "akia", "eyj"],
        r"\b(gh[opsu]_|github_pat_|glpat-|sk[-_]|xox[a-z]-|AKIA|eyJ)[\w.-]{16,}",
    ),
];

pub fn mask(text: &str) -> String {
    static COMPILED: [OnceLock<Option<Regex>>; PATTERNS.len()] = [const { OnceLock::new() }; PATTERNS.len()];
    let lower = text.to_ascii_lowercase();
    let mut text = text.to_owned();
    for ((hints, pattern), compiled) in PATTERNS.iter().zip(&COMPILED) {
        if hints.iter().any(|hint| lower.contains(hint)) {
            // ASCII word classes compile a hundred times faster than Unicode's.
            let ascii = |pattern: String| pattern.replace(r"\w", "[0-9A-Za-z_]").replace(r"\b", r"(?-u:\b)");
            let parts = [("HEADER", HEADER), ("NAME", NAME), ("WORD", WORD), ("VALUE", VALUE), ("SWITCHES", SWITCHES)];
            let whole = || parts.iter().fold(pattern.to_string(), |pattern, (name, part)| pattern.replace(name, part));
            let regex = compiled.get_or_init(|| Regex::new(&ascii(whole())).ok());
            text = regex.as_ref().map_or("***".into(), |regex| regex.replace_all(&text, "${1}***${tail}").into_owned());
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn secrets_are_hidden() {
        for text in [
            "curl -H 'Authorization: Basic hunter2' https://x",
            "curl -H Authorization:hunter2 https://x",
            "curl -H \"X-Api-Key: hunter2\" https://x",
            "curl -u me:hunter2 https://x",
            "curl -u hunter2: https://x",
            "curl -sSume:hunter2 https://x",
            "curl --user 'me:a hunter2' https://x",
            "curl --oauth2-bearer hunter2 https://x",
            "curl -b 'a=1; session=hunter2' https://x",
            "curl https://me:hunter2@x/",
            "curl 'https://x/?a=1&access_token=hunter2&b=2'",
            "curl -d 'password=a hunter2' https://x",
            r#"curl --json '{"user":"a","password":"a \" hunter2"}' https://x"#,
            "kubectl --token hunter2 delete x",
            "kubectl --token=hunter2 delete x",
            "kubectl create secret generic a --from-literal=k=hunter2",
            "PGPASSWORD=hunter2 psql -c 'drop table x'",
            "psql postgres://me:hunter2@db/x",
            "mysql -phunter2 -e 'drop table x'",
            "redis-cli -a hunter2 flushall",
            "POST me:hunter2@example.com/a",
            "curl -H 'DD-APPLICATION-KEY: hunter2' x",
            "curl -d 'user[password]=hunter2' x",
            "body: {'password':'hunter2'}",
            "body: <password>hunter2</password>",
            "kubectl set env deploy/a DB_PASS=hunter2",
            r#"kubectl patch secret a -p '{"stringData":{"db":"hunter2"}}'"#,
            "kubectl apply -f - <<E\nkind: Secret\ndata:\n  a: b\n  db: hunter2\nE",
            "kubectl create secret generic a '--from-literal=k=a hunter2'",
            "git -c 'http.extraHeader=Authorization: Basic hunter2' push",
            "git -c http.https://x/.extraheader=\"Authorization: Basic hunter2\" push",
            "git -c http.extraHeader='PRIVATE-TOKEN: hunter2' push",
            "curl -H 'Authorization: Token token=\"hunter2\"' https://x",
            r#"curl -H "Authorization: Digest user=\"a\", response=\"hunter2\"" https://x"#,
            "wget --header=Authorization:hunter2 https://x",
            "curl -Ou me:hunter2 https://x",
            "curl '-#Jume:a hunter2' https://x",
            "curl -gb session=hunter2 https://x",
            r#"kubectl patch secret a -p '[{"op":"replace","path":"/data/db","value":"hunter2"}]'"#,
            r#"kubectl patch secret a -p '[{"value": "hunter2", "path": "/stringData/db"}]'"#,
            r#"kubectl patch secret a -p "[{\"path\":\"/data\",\"value\":{\"db\":\"hunter2\"}}]""#,
            r#"kubectl patch deploy a -p '{"env":[{"name":"DB_PASSWORD","value":"hunter2"}]}'"#,
            "kubectl apply -f - <<E\nenv:\n- name: API_TOKEN\n  value: hunter2\nE",
            "twine upload -p hunter2 dist/a",
            "gh secret set A --body hunter2",
            "curl -d a https://hooks.slack.com/services/T0/B0/hunter2",
        ] {
            let masked = mask(text);
            assert!(!masked.contains("hunter2") && masked.len() > 12, "{masked}");
        }
    }

    #[test]
    fn what_a_person_needs_stays() {
        for text in [
            "kubectl delete secret db-password -n shop",
            "git push -u origin topic:main",
            "curl -XDELETE https://api.example.com/7",
            "aws secretsmanager delete-secret --secret-id shop",
            "rm -rf secrets/token.txt",
            r#"kubectl patch deploy a -p '[{"op":"replace","path":"/spec/replicas","value":"0"}]'"#,
            "curl -X DELETE https://api.example.com/tokens/7?force=1",
        ] {
            assert_eq!(mask(text), text);
        }
        assert_eq!(mask("curl -u me:pw https://me:pw@x/a"), "curl -u me:*** https://me:***@x/a");
    }
}
