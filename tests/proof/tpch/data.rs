//! The eight tables of TPC-H, as files.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use snowq::format::csv::CsvFile;
use snowq::plan::{Field, Schema, Type};
use snowq::{DynSource, ExecutionContext};
use tpchgen::distribution::Distributions;
use tpchgen::text::TextPool;
use tpchgen::{csv, generators};

pub struct TableFile {
    pub name: &'static str,
    pub path: PathBuf,
    pub schema: Schema,
}

impl TableFile {
    fn write(
        folder: &Path,
        name: &'static str,
        header: &str,
        rows: impl Iterator<Item = impl Display>,
    ) -> Self {
        let path = folder.join(name);
        let mut file = BufWriter::new(File::create(&path).unwrap());
        writeln!(file, "{header}").unwrap();
        rows.for_each(|row| writeln!(file, "{row}").unwrap());
        file.flush().unwrap();
        let field = |name: &str| Field { name: name.into(), ty: type_of(name), nullable: false };
        TableFile { name, path, schema: Schema::new(header.split(',').map(field)) }
    }

    pub fn load(&self) -> (&'static str, DynSource) {
        let file = CsvFile::open(&self.path, self.schema.clone()).unwrap();
        (self.name, file.load(&ExecutionContext::new()).unwrap().into())
    }
}

fn type_of(column: &str) -> Type {
    let endings: [(Type, &[&str]); 3] = [
        (Type::Int64, &["key", "size", "qty", "number", "shippriority"]),
        (Type::Double, &["price", "cost", "bal", "quantity", "discount", "tax"]),
        (Type::Date, &["date"]),
    ];
    let fits = |(_, endings): &(Type, &[&str])| endings.iter().any(|end| column.ends_with(end));
    endings.into_iter().find(fits).map_or(Type::String, |(ty, _)| ty)
}

/// Writes every table into `folder`, with comments that are cut from `text`.
pub fn generate(folder: &Path, scale: f64, text: &TextPool) -> [TableFile; 8] {
    let odds = Distributions::static_default();
    macro_rules! table {
        ($name:literal, $row:ident, $generator:ident $arguments:tt) => {
            table!($name, $row, $generator::new_with_distributions_and_text_pool $arguments)
        };
        ($name:literal, $row:ident, $generator:ident :: $new:ident $arguments:tt) => {{
            let generator = generators::$generator::$new $arguments;
            TableFile::write(folder, $name, csv::$row::header(), generator.iter().map(csv::$row::new))
        }};
    }
    [
        table!("lineitem", LineItemCsv, LineItemGenerator(scale, 1, 1, odds, text)),
        table!("orders", OrderCsv, OrderGenerator(scale, 1, 1, odds, text)),
        table!("customer", CustomerCsv, CustomerGenerator(scale, 1, 1, odds, text)),
        table!("part", PartCsv, PartGenerator(scale, 1, 1, odds, text)),
        table!("partsupp", PartSuppCsv, PartSuppGenerator::new_with_text_pool(scale, 1, 1, text)),
        table!("supplier", SupplierCsv, SupplierGenerator(scale, 1, 1, odds, text)),
        table!("nation", NationCsv, NationGenerator(odds, text)),
        table!("region", RegionCsv, RegionGenerator(odds, text)),
    ]
}
