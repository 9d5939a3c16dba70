// The sounds that each letter or letter group can represent, by writing system.
//
// A rule is `pattern=sounds` or `pattern=sounds/cost`. `pattern` is a regular expression that starts with a literal
// letter, and the first rule that matches is used. `cost` is the cost, in hundredths of a typo, of the grapheme having
// no counterpart in the other word. Upper case denotes a sound with no letter of its own: S "sh", C "ch", T "ts" and
// N "ng". "j" is both "j" and "zh", and "h" is both "h" and "kh".

/** Latin spelling is ambiguous, because the language of a name is unknown. */
const LATIN = `
  aa=ao ai=aei ay(?![aeiou])=aeiy au=aou aw(?![aeiou])=aouwv ae=aei a=aeo
  b(?<=mb)$=b/20 b=b
  cch=kC ch=CSkhj cz=CTs cs=Cks ck=k c(?=[eiy])=sTCSk c$=kCTs c=kTCsj
  dge?=j dzh=j dzs=j dj=j dz=zTj dt=td d$=dt/50 d(?=s$)=dt/30 d=d
  eau=ou ee=ie eu=eouy ew(?![aeiou])=uoevfw ei=aei ey(?![aeiou])=aeiy e$=eia/5 e(?=[sd]$)=eia/5 e=eia
  f=f
  gh(?=t|$)=gfh/10 gh=gh g(?=n)=g/20 g(?=li)=g/20 g(?=[eiy])=gjh g(?<=ng)=gkN/20 g$=gkhC/70 g=g
  h=hg/20
  ie=iea i(?=[aou])=iy/10 i=iay
  j=jyhi/60
  kh=hk k(?<=^k)(?=n)=k/20 k=k
  ll=lyj/70 l(?<=[aou]l)(?![aeiouy])=lwu/60 l=l
  m=m
  n=nN
  oo=uo ou=uoaw oe=eou ow(?![aeiou])=ouavfw o=oau
  ph=fp p(?=f)=p/20 p$=p/70 p=p
  qu(?=[aeio])=k q=kCg
  rz=rjSz r(?![aeiouy])=r/45 r=r
  shch=SC sch=SCs sh=Ss sz=sS sc(?=[ei])=sS s$=szS/45 s=szSj
  tsch=C tch=C th=tsdz ts=TsCz tz=Tsz t(?=i[aeo])=tTSsC t$=t/50 t(?=s$)=t/30 t=t
  ue=ueiw/10 u(?=[aio])=uwv/10 u=uaoi
  v=vfb
  w=wvuo/35
  x=ksSh/40
  y=iyaj/20
  zh=jzC zs=jz z$=zsTS/60 z=zsTj
`;

/** For the romanization of scripts that spell a name as it is pronounced, such as Cyrillic and Greek. */
const ROMANIZED = `
  a=a b=b chzh=jC ch=C c=kT dzh=j dz=zTj d=d e=eoi f=f gh=g g=gh h=h/40 i=i j=j kh=h k=k l=l m=m n=n o=o ph=fp p=p
  q=k r=r shch=SC sh=S s=s th=t tsz=jzT tch=C ts=T t=t u=uw v=vw w=wv x=kh y=iy/15 zh=j z=z
`;

/** Kana insert "u" after most consonants and "o" after "t" and "d", and have no "l". */
const KANA = `
  a=a b=bv ch=Ct d=d e=e f=fh g=g h=hf i(?<=[hjk]i)=i/10 i=iy j=jzd k=k m=m n=nm o(?<=[tdh]o)=o/0 o=o p=p r=rl sh=Ss s=s
  ts=Tt t=t u(?<=[^aeiou]u)=u/0 u=uw v=v w=wv y=yi/15 z=zjT
`;

/** Decomposed Hangul. It inserts "ㅡ" between consonants, and has no "f", "v" or "z". */
const HANGUL = `
  ᄀ=gk ᄁ=kg ᄂ=n ᄃ=d ᄄ=td ᄅ=rl ᄆ=m ᄇ=bv ᄈ=pb ᄉ=sS ᄊ=sS ᄌ=jz ᄍ=TCj ᄎ=CT ᄏ=k ᄐ=t ᄑ=pf ᄒ=hf ᄋ=/0
  ᅡ=a ᅢ=ae ᅣ=ay ᅤ=aey ᅥ=aeou ᅦ=e ᅧ=aeouy ᅨ=ey ᅩ=o ᅪ=aw ᅫ=aew ᅬ=eow ᅭ=oy ᅮ=uw ᅯ=aeow ᅰ=ew ᅱ=iuw ᅲ=uy/15 ᅳ=u/0 ᅴ=i
  ᅵ(?<=[ᄉᄌᄎ]ᅵ)=i/10 ᅵ=iy ᆨ=kg ᆫ=n ᆮ=td ᆯ(?=ᄅ)=/0 ᆯ=lr ᆷ=m ᆸ=pb ᆺ=tds/60 ᆼ=Nnm
`;

/** Arabic and Persian. Short vowels are not written, and a hamza is removed with the accents. */
const ARABIC = `
  ال(?<=^ال)(?=...)=l/15 ا=aeiou/15 ب=bp پ=p تش=C ت=t ث=ts ج=jg چ=Cjg ح=h/60 خ=hk دج=j د=d ذ=dz ر=r ز=zT ژ=j س=s ش=SC ص=s ض=dz
  ط=t ظ=zd ع=aeiou/10 غ=g ف=fv ڤ=v ق=kg ك=k گ=g ل=l م=m ن=n ه$=hae/10 ه=h/60 ہ=hae/10 ھ=h/10 ة=aeth/10 و=uowv/30 ي=iye/20 ے=iye/20
  ء=/0
`;

/** Most vowels are not written, and the marks that distinguish "b" from "v" or "g" from "j" are usually omitted. */
const HEBREW = `
  א=aeiou/10 ב=bv ג=gj ד=d ה$=hae/10 ה=h/60 וו=vw ו=uowv/30 ז=zjs ח=hk טש=C ט=t יי=iyae/20 י=iye/20 כ=kh ך=kh ל=l מ=m ם=m נ=n ן=n
  ס=s ע=aeiou/10 פ=pf ף=pf צ=TCsz ץ=TCsz ק=k ר=r ש=Ss ת=ts
`;

export const GRAPHEME_RULES = {
  latin: LATIN,
  romanized: ROMANIZED,
  kana: KANA,
  hangul: HANGUL,
  arabic: ARABIC,
  hebrew: HEBREW,
};

export type WritingSystem = keyof typeof GRAPHEME_RULES;
