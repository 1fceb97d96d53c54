"""The names by which columns, genes and samples are recognized."""

import re
from collections.abc import Sequence


class Words:
    """Column names, whatever their case, spacing and punctuation."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern, re.VERBOSE)

    def __contains__(self, name: str) -> bool:
        return self._pattern.fullmatch(re.sub(r"[\W_]+", "", name[:200]).lower()) is not None

    def find(self, names: Sequence[str]) -> int | None:
        """The first column with such a name."""
        return next((column for column, name in enumerate(names) if name in self), None)


_SYMBOL = r"""(gene|hugo|hgnc|mgi|official|officialgene|approved|prgene)?symbols? | genesym
    | (external|associated)?genenames? | geneshortname | featurename | ilmngene"""
_GENE = rf"""{_SYMBOL} | idref | yorf | uniqid | cloneid | targetid | trackingid | systematicname
    | (gene|probe|probeset|feature|transcript|orf|locus|protein|mirna|ensembl(gene)?|ensg|refseq)
      (s|ids?|name|stableid|tag)?
    | entrez(gene)?(ids?)? | ncbi(gene)?id | (composite|reporter)(element)?ref"""

SYMBOL_WORDS = Words(_SYMBOL)
GENE_WORDS = Words(_GENE)
_SAMPLE = r"""(sample|patient|subject|specimen|donor|cell(line)?|array|library|run|experiment|expt)
    (s|ids?|names?)? | barcodes? | geoaccession | gsm | depmapid | modelid"""
SAMPLE_WORDS = Words(_SAMPLE)
NAME_WORDS = Words(rf"{_GENE} | {_SAMPLE} | ids? | names? | identifier | index | rownames? | time")
"""What the corner of a header may say."""

LONG_GENE_WORDS = Words(rf"{_GENE} | var1 | id")
LONG_SAMPLE_WORDS = Words(
    rf"{_SAMPLE} | var2 | variable | name | key | condition | tissue | time(point)?"
)
MEASURE_WORDS = Words(
    r"""values? | expr(ession)?(value|level)? | (raw|norm|normali[sz]ed|est|expected|read)?counts?
    | (log2?)?(n?tpm|cpm|fpkm|rpkm|ratio|intensity|signal) | numreads | abundance | isopct | freq
    | (tpm|fpkm|fpkmuq)?unstranded | stranded(first|second)"""
)

COORDINATE_WORDS = Words(
    rf"""{_GENE} | ids? | (pr|uni)?geneid | tax(onomy)?id | spotid | gi | omim | hgnc(id)? | index
    | chr(om(osome)?)?(name)? | seqnames? | strand | position | tss | width | n?exons?(count)?
    | (gene|tx|transcript|chrom|chromosome|cds)?(start|end|stop)(position|pos|bp)?"""
)
"""Whole numbers that identify or place a gene. With fractions, "Start" is a time point."""

STATISTIC_WORDS = Words(
    r"""(gene|transcript|tx|exon|exonic|cds|feature|eff|effective|mean|median)?length(bp|kb)?
    | .*gc(content|percent) | percent(age)?gc | gweight | gorder | coverage
    | log2?(fc|foldchange) | foldchange | basemean | lfcse | stat | aveexpr | fdr | padj
    | (adj|adjusted)?[pq]val(ue)? | .*detection(p|pval|pvalue|score)\d*"""
)
DESCRIPTION_WORDS = Words(
    r".*description.* | (gene)?(desc|title|type|biotype) | names? | notes? | comments? | annotation"
)
LOCUS_WORDS = Words(r"chr(om(osome)?)?(name)? | seqnames? | strand")
LOCUS_DETAILS = Words(r"pos | len | gc")
"""Properties of a gene beside a chromosome, and otherwise likelier names of samples."""
TRAIT_WORDS = Words(
    rf"""{_SAMPLE} | ids? | index | time(point)?(h|hr|min)? | days? | hours? | weeks? | age | sex
    | gender | batch | dose | rep(licate)? | label | class | group | cluster | condition | treatment
    | stage | grade | status | response | outcome | target | plate | lane | rin | bmi | weight"""
)
"""Numbers that describe a sample, in a table whose other columns are genes."""

TOTAL_WORDS = Words(r"(grand|column|row)?(totals?|sums?)")
MEAN_WORDS = Words(r"(row)?(means?|average|avg)")

COUNTER_ROWS = frozenset(
    [
        prefix + name
        for prefix in ("__", "")  # HTSeq before 0.5.4 wrote no underscores
        for name in ("no_feature", "ambiguous", "too_low_aQual", "not_aligned")
    ]
    + ["__alignment_not_unique", "alignment_not_unique"]
    + ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]
)
"""The rows in which HTSeq and STAR count the reads that they gave to no gene."""

GENE_ID = re.compile(
    r"""ENS[A-Z]*[GT]\d{11}(\.\d+)? | Y[A-P][LR]\d{3}[WC]([-.][A-Z])? | AT[1-5CM]G\d{5}(\.\d+)?
    | FBgn\d{7} | WBGene\d{8} | [NX][MR]_\d+(\.\d+)? | ILMN_\d+ | A_\d\d_P\d+ | cg\d{8} | \S+_[as]t
    | [a-z]{3}-(miR|let)-\S+ | (?i:gene|probe|feature)[-_. ]?\d+""",
    re.VERBOSE,
)
_SAMPLE_ID = re.compile(
    r"""GSM\d+.* | [SED]RR\d{5,}.* | (TCGA|GTEX|TARGET)[-.].+ | ACH-\d{6}
    | (?i:sample|patient|subject|cell)[-_. ]?\d+ | .+\.[bs]am
    | (.*[-_:.])?[ACGT]{12,16}([-_.]\d+)?""",
    re.VERBOSE,
)
# Housekeeping and much-studied genes, and those with which sorted lists begin.
_COMMON_SYMBOLS = re.compile(
    r"""ACTB | GAPDH | B2M | TP53 | TRP53 | EGFR | MYC | BRCA[12] | KRAS | PTEN | ESR1 | ERBB2 | TNF
    | AKT1 | VIM | MKI67 | CD(4|14|19|3E|8A|79A) | IL(6|1B) | STAT[13] | RP[LS]\d\d? | A1BG | A1CF
    | A2M | AAAS | AACS | ABC[ABC]\d\d? | TSPAN6 | TNMD | DPM1 | SCYL3 | XKR4 | SOX17 | MRPL15
    | NOC2L | ISG15 | SAMD11 | WASH7P | DDX11L1 | GNAI3 | CDC45 | ZNF\d+ | SLC\d+A\d+""",
    re.VERBOSE | re.IGNORECASE,
)


def look_like_genes(names: Sequence[str]) -> bool:
    return _mostly_match(GENE_ID, names) or (
        len({name for name in names if _COMMON_SYMBOLS.fullmatch(name)}) >= 3
    )


def look_like_samples(names: Sequence[str]) -> bool:
    return _mostly_match(_SAMPLE_ID, names)


def _mostly_match(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
    some = names[:: max(1, len(names) // 200)]
    return 2 * sum(pattern.fullmatch(name[:200]) is not None for name in some) > len(some)
