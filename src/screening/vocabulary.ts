// Words that do little to identify a party. All are lower-case ASCII, the output form of transliteration.

function splitWords(text: string): string[] {
  return text.trim().split(/\s+/);
}

/** Legal forms that are never a name, so they are recognized at any position. */
export const LEGAL_FORMS = splitWords(`
  ltd limited llc lllp llp plc inc incorporated corp corporation company gmbh mbh ggmbh kgaa ohg aktiengesellschaft
  kommanditgesellschaft sarl sarlu eurl sasu sprl bvba srl srls ltda limitada eireli sapi compania companhia compagnie
  ooo oao zao pao jsc ojsc cjsc pjsc jscb fze fzc fzco fzllc dmcc wll pte pty pvt sdn bhd berhad tbk sro kft zrt nyrt
  doo ood eood uab aktiebolag aktieselskab aksjeselskap osakeyhtio oyj spzoo kabushiki kaisha gongsi sirketi
`);

/** Legal forms that could be a syllable or initials inside a name, so they count only at either end. */
export const SHORT_LEGAL_FORMS = splitWords(`
  co cia cie ag kg ug ev eg se sa sas sl slu sac sae sal saa sab spa snc sca scs nv bv cv vof ab as asa aps oy ou sia
  lp lc pc ao tov too kk pt ad dd fz sti
`);

export const LEGAL_PHRASES = `
  limited liability, joint stock, open joint stock, closed joint stock, public joint stock, public limited,
  private limited, limited partnership, liability partnership, limited liability partnership, free zone establishment,
  free zone company, gesellschaft mit beschrankter haftung, gesellschaft mit beschraenkter haftung, eingetragener verein,
  societe anonyme, societe a responsabilite limitee, societe par actions simplifiee, sociedad anonima,
  sociedade anonima, sociedad limitada, sociedad de responsabilidad limitada, de capital variable, sa de cv, s de rl,
  societa per azioni, societa a responsabilita limitata, societatea cu raspundere limitata, societate pe actiuni,
  societate cu raspundere limitata, naamloze vennootschap, besloten vennootschap, sp zoo, spolka akcyjna,
  spolka z ograniczona odpowiedzialnoscia, anonim sirketi, sabiedriba ar ierobezotu atbildibu, akciju sabiedriba,
  obshchestvo s ogranichennoy otvetstvennostyu, aktsionernoe obshchestvo, otkrytoe aktsionernoe obshchestvo,
  zakrytoe aktsionernoe obshchestvo, publichnoe aktsionernoe obshchestvo, tovaristvo z obmezhenoyu vidpovidalnistyu,
  federal state unitary enterprise, you xian gong si, gu fen you xian gong si, you xian ze ren gong si,
  youxian gongsi, zhu shi hui she, ju sik hoe sa
`
  .split(",")
  .map(splitWords);

/** Articles and particles, which some spellings of a name omit. */
export const FILLERS = splitWords(`
  the of and for in at on und et y e fur pour al el ul ud bin bn ibn ben bint binti ould de del della di da do dos das du
  des la le los las van von der den ter jr
`);

export const TITLES = splitWords(`
  mr mrs ms miss mx dr prof professor sir dame lord herr frau mme sr sra
  sheikh shaikh shaykh sheik haji hajji hajj alhaj mullah maulavi mawlawi maulana ayatollah gen col colonel capt
  captain lt president minister senator
`);

/** Words that describe a business and are too common to identify one. */
export const TRADE_WORDS = splitWords(`
  group grupo groupe gruppe holding holdings international internacional global worldwide trading trade commercial
  comercial industries industry industrial enterprise enterprises services service servicios solutions systems
  technology technologies bank banco banque banking trust fund capital finance financial investment investments
  inversiones insurance partners associates management consulting construction engineering development shipping
  logistics transport aviation airlines marine energy oil gas petroleum mining motor motors electronics supply supplies
  import export general national foundation association organization organisation society institute center centre
  agency office exchange properties estate products manufacturing sons brothers movement front party union ministry
  university network tech factory plant
`);

export const ABBREVIATIONS: Record<string, string | undefined> = {
  intl: "international", natl: "national", grp: "group", hldg: "holding", hldgs: "holdings", svcs: "services",
  mfg: "manufacturing", mgmt: "management", assn: "association", assoc: "association", bros: "brothers",
  dept: "department", univ: "university", inst: "institute", ctr: "center", st: "saint", mohd: "mohammad",
  md: "mohammad",
}; // prettier-ignore
Object.setPrototypeOf(ABBREVIATIONS, null);

/** Variants of one name that spelling rules do not connect: translations, short forms and alternative romanizations. */
export const NAME_FORMS = `
  john juan jean johann johannes hans giovanni joao ivan jack, james jim jimmy jaime jacques giacomo,
  joseph jose joe giuseppe josef pepe, william bill billy guillermo wilhelm guillaume, robert bob bobby roberto,
  richard dick rick ricardo, michael mike miguel mikhail michel mykhailo misha, peter pedro pierre pietro pyotr petr petro,
  paul pablo paolo pavel pavlo, george jorge giorgio georgy, charles carlos carlo karl charlie chuck,
  andrew andres andre andrei andriy andy, anthony antonio antoine anton tony, edward eduardo ed ted eddie,
  henry enrique henri heinrich harry, francis francisco francois francesco paco, thomas tom tommy,
  stephen steven steve esteban stefan etienne, nicholas nick nikolai mykola kolya, matthew mateo matthieu,
  alexander alejandro aleksandr oleksandr sasha, aleksei oleksiy alyosha, vladimir volodymyr uladzimir vova,
  dmitry dmytro dima, eugene yevgeny evgeny yevhen zhenya, david dave, lawrence larry lorenzo, gerald jerry,
  benjamin ben benny binyamin bibi,
  elizabeth liz beth betty isabel, margaret maggie peggy margarita, catherine katherine kate katie ekaterina katya,
  mary maria marie, helen elena olena yelena, susan sue, jennifer jenny, natalia natasha,
  muhammad mohammed mohamed mohammad mehmet magomed maxamed, lee ri yi rhee i, park pak, choi choe, roh no ro, lim rim im
`
  .split(",")
  .map(splitWords);
