"""Default cross-validation beside cv.glmnet, on public tables with over 5,000 rows or 300 terms."""

import pytest

from contenders import FASTREG, PEER
from harness.job import Job
from harness.tables import Source, public

SOURCES = [
    Source("AER/CPS1988", "wage"),
    Source("carData/GSSvocab", "vocab", labels="year"),
    Source("causaldata/restaurant_inspections", "inspection_score"),
    Source("causaldata/scorecard", "earnings_med", without="unitid"),
    Source("DAAG/nassCDS", "injSeverity"),
    Source("dplyr/storms", "wind", "name year month lat long status pressure"),
    Source("dslabs/gapminder", "life_expectancy"),
    Source("dslabs/movielens", "rating", "movieId userId genres year", labels="movieId userId"),
    Source("dslabs/tissue_gene_expression", "x.MAML1"),
    Source("dslabs/us_contagious_diseases", "count", labels="year"),
    Source("fpp3/us_employment", "Employed", "Month Series_ID"),
    Source("ggplot2/diamonds", "price"),
    Source("ggplot2/txhousing", "sales", labels="year month"),
    Source("ggplot2movies/movies", "rating", without="title budget mpaa", labels="year"),
    Source("ISLR/Caravan", "PPERSAUT"),
    Source("ISLR/NCI60", "data.1"),
    Source("lme4/VerbAgg", "r2", without="resp", labels="id"),
    Source("mlmRev/Chem97", "score", without="student", labels="lea school"),
    Source("mlmRev/egsingle", "math", labels="schoolid childid"),
    Source("mlmRev/star", "math", labels="id sch tch"),
    Source("modeldata/hepatic_injury_qsar", "bio_assay_001"),
    Source("modeldata/hotel_rates", "avg_price_per_room", without="arrival_date"),
    Source("modeldata/lending_club", "int_rate"),
    Source("modeldata/pd_speech", "PPE"),
    Source("modeldata/permeability_qsar", "permeability"),
    Source("mosaicData/Birthdays", "births", without="date", labels="year month day"),
    Source("plyr/baseball", "r", "id year team lg g ab h hr bb"),
    Source("sampleSelection/nlswork", "ln_wage", "idcode year age grade tenure hours", labels="idcode year"),
    Source("vcd/Bundesliga", "HomeGoals", without="Date", labels="Year"),
    Source("wooldridge/countymurders", "murdrate", without="murders", labels="countyid statefips year"),
]
L1_RATIOS = {"ridge": 0, "enet": 0.5, "lasso": 1}


@pytest.mark.parametrize("contender", [FASTREG, PEER["glmnet"]], ids=lambda contender: contender.name)
@pytest.mark.parametrize("penalty", L1_RATIOS)
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_more_tables(compare, source, penalty, contender):
    job = Job(f"{source.name} {penalty}", "default_cv", public(source), l1_ratio=L1_RATIOS[penalty])
    compare(job, contender, limit=30)
