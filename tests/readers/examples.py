"""A small file of each text format."""

from tests.readers.support import tabs

SERIES_MATRIX = tabs("""\
!Series_title|"A study"
!Series_supplementary_file|"ftp://example.org/suppl/GSE9_counts.csv.gz"

!Sample_title|"liver, day 1"|"liver, day 2"
!Sample_geo_accession|"GSM1"|"GSM2"
!Sample_source_name_ch1|"liver"|"liver"
!Sample_characteristics_ch1|"age: 5"|"sex: M; age: 7"
!Sample_characteristics_ch1|"sex: F"|""
!Sample_characteristics_ch1|"time: 10:30"|""
!Sample_contact_city|"Town"|"Town"
!series_matrix_table_begin
"ID_REF"|"GSM1"|"GSM2"
"1007_s_at"|1.5|null
"0053"||4
!series_matrix_table_end
""")

GDS = tabs("""\
^DATABASE = Geo
^DATASET = GDS1
!dataset_feature_count = 99
^SUBSET = GDS1_1
!subset_description = ill
!subset_sample_id = GSM1,GSM7
!subset_type = disease state
^SUBSET = GDS1_2
!subset_description = well
!subset_sample_id = GSM2
!subset_type = disease state
^DATASET = GDS1
#GSM1 = Value for GSM1: one; src: lung
#GSM2 = Value for GSM2: two; src: skin
!dataset_table_begin
ID_REF|IDENTIFIER|GSM1|GSM2|Gene title|Gene symbol|Gene ID
p1|MIR4640|1|null|"odd|DDR1///MIR4640|780
p2|AK0001|3|4|||
!dataset_table_end
""")

PLATFORM = tabs("""\
^PLATFORM = GPL1
#ID = probe
!platform_table_begin
ID|GB_ACC|Gene Symbol
p1|U1|A /// B
p2|U2|C
p3|U3
!platform_table_end
""")

FAMILY = tabs(f"""\
^SERIES = GSE1
!Series_sample_id = GSM1
!Series_sample_id = GSM2
{PLATFORM}^SAMPLE = GSM1
!Sample_characteristics_ch1 = tissue: lung
!Sample_platform_id = GPL1
#VALUE = signal
!sample_table_begin
ID_REF|VALUE|ABS_CALL
p1|1|P
p2|2|A
!sample_table_end
^SAMPLE = GSM2
!Sample_data_row_count = 2
!Sample_characteristics_ch1 = tissue: skin
!Sample_platform_id = GPL1
!sample_table_begin
ID_REF|P|VALUE
p3|0.5|3
p1|0.1|4
!sample_table_end
""")

GCT_12 = tabs("#1.2||\n2|2|\nName|Description|Length|2\nENSG1|TP53|1|\nENSG2|na|3|4\n")
GCT_13 = tabs("#1.3\n2|2|1|1\nid|weight|a|b\ndose|na|10|-666\n5|0.5|1|-666\n-6|-666|3|4\n")

CDT = tabs("""\
GID|UNIQID|NAME|SCORE|GWEIGHT|0|7
AID|||||ARRY1X|ARRY0X
BATCH|||||1|2
EWEIGHT|||||1|1
GENE1X|x|X|0.5|1|1|
GENE0X|y|Y|0.7|1|3|4
""")

FEATURECOUNTS = tabs("""\
# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf" "x.bam"
Geneid|Chr|Start|End|Strand|Length|x.bam
x|1;1|10;30|20;40|+;+|22|5
y|2|7|9|-|3|6
""")

MATRIX_MARKET = "%%MatrixMarket matrix coordinate integer general\n%\n2 2 2\n1 1 5\n2 2 7\n"
