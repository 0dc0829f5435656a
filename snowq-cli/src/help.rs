//! The examples that end each command's help.

macro_rules! examples {
    ($($line:literal)*) => { concat!("Examples:" $(, "\n  ", $line)*) };
}

/// The two forms of a command that takes a query.
macro_rules! usage {
    ($command:literal) => {
        concat!(
            "snowq ",
            $command,
            " [OPTIONS] <QUERY> [FILE]...\n       ",
            "snowq ",
            $command,
            " [OPTIONS] --file <QUERY.snowq> [FILE]..."
        )
    };
}
pub(crate) use usage;

pub const ALL: &str = concat!(
    examples!(
        "snowq summarize flights.csv"
        "snowq query 'flights.group_by(carrier).aggregate(n = count())' flights.csv"
        "snowq query 'flights' flights.csv --output flights.parquet"
    ),
    "\n\nThe exit code is 2 for a mistake in the arguments or the query, and 1 for a\n\
     file or a value that is at fault."
);

pub const QUERY: &str = concat!(
    examples!(
        "snowq query 'flights.filter(dep_delay > 60).limit(10)' flights.csv"
        "snowq query 'flights.join(planes, using(tailnum))' flights.csv planes.parquet"
        "snowq query 'sales.aggregate(total = sum(price))' --table 'sales=2024/*.csv'"
        "cat log.jsonl | snowq query 'stdin.select(col(\"user id\")).distinct()' -"
        "snowq query --file late.snowq flights.csv --emit rust > src/main.rs"
    ),
    "\n\nSteps:\n  \
     filter(a > 1)   select(a, c = a + b)   derive(c = a + b)   drop(a)\n  \
     rename(new = old)   sort(a, desc(b))   limit(n)   offset(n)   distinct()\n  \
     group_by(a).aggregate(n = count(), total = sum(b))   concat(other)\n  \
     join(other, a == b), and left_, full_, semi_, anti_ and cross_join"
);

pub const SUMMARIZE: &str = examples!(
    "snowq summarize flights.csv --null NA"
    "snowq summarize 'sales/*.parquet' --format json"
);

pub const SCHEMA: &str = examples!(
    "snowq schema flights.parquet > src/flights.rs"
    "snowq schema customers.csv --schema zip:string"
);

pub const PLAN: &str =
    examples!("snowq plan 'sales.aggregate(top = max(price))' sales.csv > top.json");

pub const RUN: &str =
    examples!("snowq run top.json" "snowq run top.json --table sales=february.csv");

pub const GENERATE: &str = examples!("snowq generate --output ticks.csv --rows 1000000");

pub const REFERENCE: &str =
    examples!("snowq reference --input ticks.csv --query group_by --profile");

pub const COMPLETIONS: &str = examples!(
    "source <(snowq completions bash)"
    "snowq completions zsh > ~/.zfunc/_snowq"
    "snowq completions fish > ~/.config/fish/completions/snowq.fish"
);
